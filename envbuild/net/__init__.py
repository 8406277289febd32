"""Where files come from, and the one HTTP client that asks for them."""
