"""Find out why something does not work: `doctor` examines the machine, and `explain` reads a log."""
