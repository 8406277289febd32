"""Carry environments, with every input, to a machine that has no network."""
