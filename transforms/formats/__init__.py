"""File formats. Nothing here knows a trainer."""
