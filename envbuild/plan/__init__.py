"""Turn a matrix into a plan: expand axes, apply compatibility rules and order the layers.

Planning only reads, and only the files that the matrix names.
"""
