"""Network access: the settings file, mirrors, credentials in URLs and the HTTP client."""
