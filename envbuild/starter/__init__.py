"""Look at a repository, and propose a first matrix for it."""
