"""Resolve a plan to exact files, and keep them in a lock file."""
