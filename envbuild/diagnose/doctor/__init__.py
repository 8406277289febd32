"""Decide whether this machine can build and run an environment, from facts that are gathered once."""
