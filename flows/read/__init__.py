"""Step 2. Read the planned claims into Parquet parts: in this process, in a pool or on Dask."""
