"""Export an environment as a folder from which Slurm runs it: a SIF file, its data and a batch script."""
