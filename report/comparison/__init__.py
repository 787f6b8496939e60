"""Methods side by side in each environment: the numbers of `runlake compare`, and their arrangement as a table."""
