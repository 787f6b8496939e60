"""Flat files for BI tools and spreadsheets."""
