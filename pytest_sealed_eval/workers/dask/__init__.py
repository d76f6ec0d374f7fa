"""Live trials on a Dask cluster."""
