"""What a downloader reads: compatibility notes, install commands and constraints."""
