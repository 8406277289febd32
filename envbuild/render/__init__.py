"""From a plan and its lock to one Dockerfile and its context."""
