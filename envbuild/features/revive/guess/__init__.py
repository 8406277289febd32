"""Guess a first matrix from what a repository says, for `init` and `revive`."""
