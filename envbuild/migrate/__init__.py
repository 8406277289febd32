"""Support for the bundles, locks and published images of envbuild 0.1.0. Its results must not change."""

VERSION = "0.1.0"
