"""Expand axes, apply compatibility rules and order the layers. Touches nothing."""
