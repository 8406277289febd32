from tests.support.fetching import impatient, public  # noqa: F401
