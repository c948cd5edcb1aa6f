"""One module for each kind of part. Every module here is imported, and so its part is known."""
