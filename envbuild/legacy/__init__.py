"""What is needed to open the bundles, locks and published images of envbuild 0.1.0. None of it may change."""

VERSION = "0.1.0"
