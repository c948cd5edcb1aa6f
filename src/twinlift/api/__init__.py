"""The public functions and result objects, one module for each task."""
