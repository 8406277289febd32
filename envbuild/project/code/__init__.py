"""Read what a project's Python code imports, without running any of it."""
