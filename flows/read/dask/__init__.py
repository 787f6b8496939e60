"""Reading on a Dask cluster. `runner` sends jobs to the workers that `cluster` lends and `checks` has admitted."""
