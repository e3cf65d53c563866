"""Local cryptography: nothing here talks."""
