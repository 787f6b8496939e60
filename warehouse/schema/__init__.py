"""The tables and their columns, each declared once."""
