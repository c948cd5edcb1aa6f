"""Lay a simulated flight over measured logs, and fit its parameters to them."""
