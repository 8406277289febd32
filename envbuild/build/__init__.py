"""Run a recipe on the engine, and seal the image."""
