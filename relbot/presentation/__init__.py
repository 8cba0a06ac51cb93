"""What people read about releases: their notes, the site and the table in the README."""
