"""The commands, in one module for each heading of --help."""
