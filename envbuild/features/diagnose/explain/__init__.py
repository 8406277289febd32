"""Find the cause and the fix of the errors in a log. Known errors are listed in components/errors/."""
