"""Build a job from a scenario, check its resources, and run it."""
