"""Turns what other releases stored into today's values on opening. Nothing else knows of those releases."""
