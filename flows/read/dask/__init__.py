"""Reading on a Dask cluster. `runner` sends jobs to the workers that `cluster` checks and lends."""
