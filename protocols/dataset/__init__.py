"""Encoded tables: fixed-point encoding, precision, and partitioning among parties."""
