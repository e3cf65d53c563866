"""Feed generate_mutations input to the parsers that we wrote. Run `python -m fuzz --help`."""
