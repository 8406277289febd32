"""Detect the hardware on this machine that can be passed to containers."""
