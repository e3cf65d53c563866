"""Owners upload encrypted rows, which two servers convert to additive shares."""
