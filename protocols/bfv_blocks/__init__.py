"""Blocks on BFV ciphertexts, between a client who owns the data and the key, and a server."""
