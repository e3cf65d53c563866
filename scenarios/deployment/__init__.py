"""Run a scenario between processes: all spawned here, or each started by its own party."""
