"""What came of a build or a test, for people: an HTML page, or Markdown for a CI job's summary."""
