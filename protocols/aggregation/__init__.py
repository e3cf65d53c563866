"""Secure aggregation: a server sums the vectors of clients who may drop out."""
