"""The report for the browser, and its data."""
