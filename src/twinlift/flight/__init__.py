"""Scenarios, the closed loop that flies them, and the record of a flight."""
