"""Read a project's dependency files and source files, and propose a first matrix for it."""
