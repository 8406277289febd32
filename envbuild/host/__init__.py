"""What this machine and its engine have, and the container flags that components get from that."""
