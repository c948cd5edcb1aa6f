"""Fly a grid or a random sample of variants, on threads or on a cluster."""
