"""Compare images and locks, and prove that an image is what its lock says."""
