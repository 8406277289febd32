from tests.support.fetching import impatient  # noqa: F401
