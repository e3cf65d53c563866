"""Wrappers that run one building block as a complete protocol."""
