"""The `twinlift` command. Each subcommand parses, calls one library function, and prints."""

import gc
import json
import sys
from collections.abc import Sequence
from importlib.metadata import version
from io import TextIOWrapper

from cyclopts import App, CycloptsError, Parameter

from twinlift.cli.output import say
from twinlift.cli.plugins import without_plugins
from twinlift.errors import InputError, TwinliftError
from twinlift.sim.interrupts import stopped_by, termination_as_interrupt

# Each is the function `command` of the module of that name, imported only if it is called.
_COMMANDS = {
    "run": "Fly a scenario.",
    "new": "Write a scenario file or a starter plug-in, for you to edit.",
    "check": "Find what would prevent a vehicle from flying.",
    "trim": "Find the steady or periodic equilibrium.",
    "linearize": "Compute the linear model, its modes and the stability margins.",
    "corridor": "Find the rotor tilts at which the vehicle can trim, at each airspeed.",
    "conversion": "Find the conversion from hover to cruise that takes the least energy or time.",
    "performance": "Compute power, endurance and range against airspeed, climb rate and ceiling.",
    "fit": "Fit a propeller table, a polar or a thrust-stand log.",
    "identify": "Write the cycle-averaged twin of a flapper.",
    "import": "Make a scenario from a URDF, xacro, MJCF or Gazebo SDF model.",
    "view": "Replay a run in 3D, or fly a scenario live.",
    "report": "Write the report of one run, or of several runs overlaid.",
    "sweep": "Fly a grid or a Monte Carlo sample of variants.",
    "gradient": "Differentiate a metric of the flight with respect to some keys.",
    "tune": "Optimise the controller's gains, subject to stability margins.",
    "optimize": "Choose the values of some keys for the best metric of a flight or a trim.",
    "compare": "Compare a run with measured logs, and fit parameters to them.",
    "export": "Write a scenario or a run in another tool's format.",
    "hil": "Fly with a controller that runs on a board (hardware in the loop).",
    "sitl": "Fly under ArduPilot's own firmware (software in the loop).",
}


def program() -> int:
    """`main`, in a process of its own."""
    # Nearly all that a command makes lives to its end, so looking for garbage often is a waste.
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


@termination_as_interrupt(then_exit=False)
def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status is 0 when done, 1 if the flight or check failed, and 2 for bad input."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    app = App(
        "twinlift",
        help="A flight simulator for flapping-wing robots and side-by-side tilt-rotors.\n\n"
        "Any command takes --plugin FILE.py, which adds your own parts and controllers.",
        version=lambda: version("twinlift"),
        default_parameter=Parameter(negative_iterable=()),
        result_action="return_value",
    )
    for rank, (name, text) in enumerate(_COMMANDS.items()):
        module = "import_model" if name == "import" else name
        app.command(f"twinlift.cli.{module}:command", name=name, help=text, sort_key=rank)
    try:
        return int(app(without_plugins(arguments), exit_on_error=False, print_error=False) or 0)
    except (TwinliftError, CycloptsError, OSError) as error:
        say(f"error: {error}", sys.stderr)
        if "--json" in arguments:
            place = {"file": error.file, "key": error.key} if isinstance(error, InputError) else {}
            say(json.dumps({"error": str(error), **place}), sys.stdout)
        return 2 if isinstance(error, InputError | CycloptsError) else 1
    except KeyboardInterrupt:
        say(f"Stopped by {stopped_by()}.", sys.stderr)
        return 1
