"""The image format: write layers, configs and archives, and inspect, compare and export images."""
