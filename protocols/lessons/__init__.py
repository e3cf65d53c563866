"""Small protocols for teaching, written on the public API alone."""
