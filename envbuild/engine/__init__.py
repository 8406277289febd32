"""The container engine, reached through its API."""
