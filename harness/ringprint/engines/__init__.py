"""The ways to run a scenario."""
