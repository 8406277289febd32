"""Share images: push to and pull from a registry, and write exports, Dockerfiles and bundles."""
