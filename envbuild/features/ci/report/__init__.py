"""Reports of a build or a test: an HTML page, JUnit XML, or Markdown for a CI job's summary."""
