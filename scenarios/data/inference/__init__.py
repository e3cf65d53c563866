"""Infer what a table does not declare: its dialect, header, features and summary rows."""
