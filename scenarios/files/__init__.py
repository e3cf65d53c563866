"""Text decoding, atomic writes, CSV output and circuit files."""
