"""What a run records, how it is redacted, and its saved form."""
