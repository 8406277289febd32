"""The places that packages come from. Each is a package that implements `protocol.Source`."""
