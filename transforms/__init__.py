"""Files in, polars frames out."""
