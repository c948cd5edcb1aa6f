"""Long work says that it goes on, on standard error, and short work says nothing."""

import io
import sys
from threading import Event

import pytest

from twinlift.cli import output
from twinlift.cli.output import ProgressBar


class Stream(io.StringIO):
    def __init__(self, terminal, wanted):
        super().__init__()
        self.terminal, self.wanted, self.seen = terminal, wanted, Event()

    def isatty(self):
        return self.terminal

    def write(self, text):
        if self.wanted in text:
            self.seen.set()
        return super().write(text)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("_BAR_AFTER", "_LINE_AFTER", "_LINE_EVERY"):
        monkeypatch.setattr(output, name, 0.001)


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.parametrize(("share", "wanted"), [(None, "Working: "), (0.25, "25% done")])
def test_long_work_shows_progress(impatient, monkeypatch, terminal, share, wanted):
    monkeypatch.setattr(sys, "stderr", stream := Stream(terminal, wanted))
    with ProgressBar("Working") as update:
        if share:
            update(share)
        assert stream.seen.wait(60)


def test_short_work_shows_nothing(capsys):
    with ProgressBar("Working") as update:
        update(0.5)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("command", ["check", "trim", "linearize"])
def test_progress_leaves_the_json_clean(impatient, cli, monkeypatch, command):
    monkeypatch.setattr(sys, "stderr", stream := Stream(False, "ing: "))
    end = ProgressBar.__exit__
    monkeypatch.setattr(ProgressBar, "__exit__", lambda *a: stream.seen.wait(60) and end(*a))
    result = cli(command, "flapper", "--json")
    assert result.status == 0 and result.json and stream.seen.is_set()
