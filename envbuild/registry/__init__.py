"""The client for image registries, which follows the OCI distribution specification. It needs no engine."""
