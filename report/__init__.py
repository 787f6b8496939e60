"""Plots and the HTML report, drawn from the views."""
