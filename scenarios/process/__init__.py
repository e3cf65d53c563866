"""Signal handling and standard streams of the `mpclab` command. The Python API uses neither."""
