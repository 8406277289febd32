"""Debian."""
