"""Turn the error text in a log into its cause and its fix. Known errors are data beside the components."""
