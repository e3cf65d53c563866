"""Sources of correlated randomness: a dealer, or OT between every two holders."""
