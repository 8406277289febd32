"""One file for each command, named after it: an EXAMPLE, and a `command` function or a `group`."""
