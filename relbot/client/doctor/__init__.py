"""Says why torch does not work on this machine, and how to fix it."""
