"""The steps of an ingest, in order, and the Prefect flows around them."""
