"""Read a project's dependency files and code, and decide which files are the project's."""
