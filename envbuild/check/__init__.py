"""Prove an image: each check passes, fails, or is skipped with a reason."""
