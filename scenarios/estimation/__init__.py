"""Predict the costs of a large run from metered small ones."""
