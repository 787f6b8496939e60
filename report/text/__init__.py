"""Rows as text: for a terminal, and as CSV, JSON and Markdown."""
