"""Models of the air and of the loads that it makes, as pure functions over symbols."""

from pathlib import Path


def source() -> bytes:
    """Part of the identity of a stored fit, which any change to these models outdates."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
