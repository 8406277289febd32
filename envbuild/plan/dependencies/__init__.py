"""Merge the packages that an environment lists with those in its dependency files."""
