"""Find or start a container engine (Docker or Podman), and use it through its API."""
