"""Find and free what envbuild made, and nothing else."""
