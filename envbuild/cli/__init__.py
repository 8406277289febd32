"""The command line. It only parses and prints; each command imports its work when it runs."""
