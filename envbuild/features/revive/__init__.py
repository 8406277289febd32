"""Make an old repository run again: lock, build and check a matrix, and repair it until it passes."""
