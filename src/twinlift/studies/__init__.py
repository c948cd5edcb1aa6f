"""Questions asked of a scenario or of its flights."""
