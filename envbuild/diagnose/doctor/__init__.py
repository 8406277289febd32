"""Can this host build and run an environment? Facts are gathered once, and verdicts are pure functions."""
