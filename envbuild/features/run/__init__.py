"""Run a command in an environment's image, for `envbuild run` and `envbuild shell`."""
