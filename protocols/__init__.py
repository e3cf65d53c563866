"""Cryptographic building blocks and the protocols made of them."""
