"""The content-addressed store, and how it is filled."""
