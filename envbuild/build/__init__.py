"""Run a recipe's steps, load the resulting image into an engine, and clean up after builds."""
