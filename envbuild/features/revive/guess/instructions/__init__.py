"""Read the set-up instructions that a repository gives: a Dockerfile, Binder's files, a README."""
