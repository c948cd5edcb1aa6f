"""Twinlift's wings against other people's measurements. Run `python -m validation`."""
