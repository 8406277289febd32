"""PyPI."""
