"""The whole job on a miniature upstream."""
