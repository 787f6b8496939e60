"""Running the ingest again and again with Prefect, and telling it what each one did."""
