"""A matrix in continuous integration: its jobs, what a change touches, and the workflow files."""
