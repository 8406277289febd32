"""Find the day, and then the package releases, that turned an environment's checks red."""
