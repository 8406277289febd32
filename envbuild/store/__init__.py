"""The on-disk store of downloads and trees, and the code that fetches, reads and writes them."""
