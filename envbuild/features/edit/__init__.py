"""`add` and `remove`: change an environment's packages in the matrix and in the lock together."""
