"""Example programs on secure arrays. Each is a built-in protocol with a bundled scenario."""
