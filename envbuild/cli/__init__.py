"""The command line, which only parses and prints. For a fast start, commands import their code lazily."""
