"""`twinlift view`."""

from contextlib import suppress

from twinlift.api.view import view
from twinlift.cli.options import AsJson, Settings, defaults_of, scenario_from
from twinlift.cli.output import show

_DEFAULTS = defaults_of(view)


def command(
    source: str,
    /,
    *,
    host: str = _DEFAULTS["host"],
    port: int = _DEFAULTS["port"],
    browser: bool = _DEFAULTS["browser"],
    settings: Settings = (),
    as_json: AsJson = False,
) -> None:
    """Replay a run in 3D, or fly a scenario live.

    Args:
        source: A saved run, or a scenario. With --set, a run's scenario is flown live.
        host: The address to listen on. Whoever can reach it can watch and steer.
        port: The port to listen on. The default is any free port.
        browser: Open the page in your browser.
    """
    chosen = scenario_from(source, settings) if settings else source
    with view(chosen, host=host, port=port, browser=browser) as shown, suppress(KeyboardInterrupt):
        show(shown.summary, lambda: f"Watch at {shown.url} and stop with Ctrl-C.", as_json)
        shown.wait()
