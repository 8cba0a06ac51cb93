"""The data that travels between commands and machines."""
