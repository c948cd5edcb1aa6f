"""Controllers, written over symbols. Every module here is imported, and so its kind is known."""

from twinlift.control.law import CONTROLLERS, Controller, Law

__all__ = ["CONTROLLERS", "Controller", "Law"]
