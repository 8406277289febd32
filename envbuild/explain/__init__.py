"""Turn the error text in a log into its cause and its fix. The knowledge is data beside the components."""

from envbuild.explain.search import advice

__all__ = ["advice"]
