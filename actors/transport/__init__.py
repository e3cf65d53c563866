"""The `Transport` interface, its shared components, and the in-memory implementation."""
