"""The route through AMD's pip SDK."""
