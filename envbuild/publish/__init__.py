"""Put checked images into a registry, and take them from it."""
