"""Select signals by a name, a prefix or a pattern of stars."""

from fnmatch import fnmatchcase
from itertools import accumulate


def known_as(name: str) -> list[str]:
    """What selects a signal: the name of each group that holds it, and its own."""
    return list(accumulate(name.split("."), "{}.{}".format))


def selects(pattern: str, name: str) -> bool:
    return any(each == pattern or fnmatchcase(each, pattern) for each in known_as(name))
