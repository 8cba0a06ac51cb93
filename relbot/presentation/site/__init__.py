"""The static site: pip indexes, the download page and the JSON catalogue."""
