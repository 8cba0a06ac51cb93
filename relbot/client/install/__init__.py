"""`relbot install`: fetches a build if pip cannot, and runs its line."""
