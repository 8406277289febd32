"""The commands that stand on top of the flow from matrix to image."""
