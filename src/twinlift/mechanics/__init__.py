"""Rotations, the dynamics of a tree of links, and integration. Notation: docs/frames.md."""
