"""The sources, or kinds of package: debian, conda, pypi, url and huggingface. See `protocol.py`."""
