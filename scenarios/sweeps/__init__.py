"""Run every combination of scenarios and settings on Dask, a row for each."""
