"""Unpack steps: packages and files become trees on the host, as their own installers would lay them out."""
