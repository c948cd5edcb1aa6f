"""A whole vehicle: its equations of motion, its equilibria and its linear models."""
