"""Read users' text and YAML files, keeping the file and line of every value for error messages."""
