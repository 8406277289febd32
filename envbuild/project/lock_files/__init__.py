"""Read the manifests and lock files of other package managers. Each module has a `read` for its formats."""
