"""Scenario files: their schema, loading and validation, and the catalog of built-ins."""
