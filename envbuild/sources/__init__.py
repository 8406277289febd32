"""The sources, or kinds of package: debian, conda, pypi and url. Each implements `protocol.Source`."""
