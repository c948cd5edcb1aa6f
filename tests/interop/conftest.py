from functools import cache

import pytest

import twinlift


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """The folder of a built-in's controller, written once."""

    load = cache(twinlift.load)

    @cache
    def folder(name, precision):
        out = tmp_path_factory.mktemp(f"{name}-{precision}")
        return twinlift.export("c", load(name), out, precision=precision)

    return folder
