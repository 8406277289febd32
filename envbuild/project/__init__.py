"""Read what a repository says about itself, and propose a first matrix for it."""
