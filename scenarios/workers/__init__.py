"""Worker processes: the process pool, the Dask client and the TCP launcher."""
