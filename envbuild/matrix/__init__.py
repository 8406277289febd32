"""Read and validate matrices and components. Every value remembers its file and line."""
