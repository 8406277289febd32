"""Work in an image: `run` and `shell`."""
