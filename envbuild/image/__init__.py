"""An image as envbuild writes it: trees of files, the layers that they make, and its config."""
