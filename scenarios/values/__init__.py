"""Conversion, comparison and hashing of inputs, parameters and outputs."""
