"""Turn an environment and its lock into a recipe of build steps, and a recipe into a Dockerfile."""
