"""The trace of a run, and the costs and network times computed from it."""
