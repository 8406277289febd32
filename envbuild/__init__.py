"""Build hash-locked, smoke-tested container images from a YAML version matrix."""

__version__ = "0.2.0"
