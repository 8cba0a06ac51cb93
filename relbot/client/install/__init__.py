"""`relbot install`: find the build that fits this machine, and put it into an environment."""
