"""Expand axes, apply compatibility rules and order the layers. Only reads what the matrix names."""
