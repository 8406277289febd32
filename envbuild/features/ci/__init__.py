"""Continuous integration: a matrix's jobs, the environments that changed, workflow files and reports."""
