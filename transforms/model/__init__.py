"""What a reader is given, and what it returns."""
