"""Tell a failed resolution in the user's terms: the lines that clash, and the edits that settle it."""
