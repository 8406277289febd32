"""Run checks on an image. Each check passes, fails, or is skipped with a reason."""
