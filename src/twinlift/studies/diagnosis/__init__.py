"""Why a flight failed: its first cause, with the time, the evidence and a remedy."""

from twinlift.studies.diagnosis.findings import UNKNOWN, Diagnosis, diagnose, under_own_controller

__all__ = ["UNKNOWN", "Diagnosis", "diagnose", "under_own_controller"]
