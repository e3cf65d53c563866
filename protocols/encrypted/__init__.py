"""Protocols between a key holder and a server that holds ciphertexts."""
