"""Gather facts about this machine, and diagnose whether it can build and run an environment."""
