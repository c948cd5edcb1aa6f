"""Users' files to plain data."""
