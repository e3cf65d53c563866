"""SPDZ2k with a dealer: secure with abort against all holders but one, who may deviate at will."""
