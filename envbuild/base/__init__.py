"""What every other package may use: parsing, diagnostics, hashing, paths, platforms and the like."""
