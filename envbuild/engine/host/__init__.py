"""The hardware of this machine that containers can be given."""
