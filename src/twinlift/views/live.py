"""A flight that runs in real time, and the frames that its page shows."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.errors import InputError
from twinlift.scenario.scenario import Scenario
from twinlift.sim.engine import Engine
from twinlift.units import shown_in
from twinlift.views import instruments
from twinlift.views.dials import Controls, OpenLoopControls, with_adjustable_amplitude
from twinlift.views.live_run import CHUNK, LiveRun, live_plan
from twinlift.views.page import Page, asset, embedded
from twinlift.views.pilot import Pilot, RigControls
from twinlift.views.scene import PLACE, Scene
from twinlift.views.summary import is_alarm

_FASTEST = 100
_MOST_WORK = 0.25
"""In seconds of the processor for one frame. A speed that needs more is not kept up."""
_EVENTS_EVERY, _MOST_EVENTS, _MOST_TRAIL = 0.2, 100, 2000


class LiveFlight:
    """It follows the scenario's mission until the user takes over.

    All that a page shows is kept here, so that every tab shows the same flight.
    """

    def __init__(
        self, scenario: Scenario, engine: Engine, save: Callable[[LiveRun], Path] | None = None
    ) -> None:
        """`save` writes the record of a run, and returns its folder."""
        scenario = with_adjustable_amplitude(scenario)
        self._plan, self._save = live_plan(scenario, engine), save
        self._scene = Scene(self._plan.loop.vehicle, scenario.vehicle)
        self.paused, self.speed, self._trail_number = False, 1.0, 0
        self.restart()

    def restart(self) -> None:
        scenario = self._plan.scenario
        kind: type[Controls] = Pilot if scenario.vehicle.floating else RigControls
        kind = kind if scenario.control.closed_loop else OpenLoopControls
        self.run = LiveRun(self._plan)
        self.controls = kind(self.run, self._scene.size)
        self._owed, self._pace = 0.0, 1.0
        self._summary: dict[str, Any] = {}
        self._summary_age = math.inf
        self._trail: list[list[float]] = []
        self._trail_number += 1

    def obey(self, order: Mapping[str, Any]) -> str:
        """Carry out one order of the page, and return what the user must be told of it.

        It holds `pause`, `speed`, `restart`, `save` or `do`, or else a `value` in SI for the dial
        in `set`, or a `value` in steps for the dial in `nudge` or the direction in `push`.
        """
        self._summary_age = math.inf
        if "pause" in order:
            self.paused = bool(order["pause"])
        elif "speed" in order:
            if not 0 < float(order["speed"]) <= _FASTEST:
                raise InputError(f"expected more than 0, and at most {_FASTEST}", "speed")
            self.speed = float(order["speed"])
        elif "restart" in order:
            self.restart()
        else:
            try:
                return self._saved() if "save" in order else self._steer(order)
            except InputError as error:
                return f"Refused: {error}."
        return ""

    def _steer(self, order: Mapping[str, Any]) -> str:
        controls = self.controls
        if self.run.flyer.ended:
            raise InputError("the flight has ended. Restart it")
        if "do" in order:
            controls.actions[order["do"]]()
            return ""
        if order["value"] is None or not math.isfinite(value := float(order["value"])):
            raise InputError("that is not a number")
        if "push" in order:
            return controls.push(order["push"], value)
        if (name := order.get("set", order.get("nudge"))) not in controls.dials:
            raise KeyError(name)
        return controls.set(name, value) if "set" in order else controls.nudge(name, value)

    def _saved(self) -> str:
        if not self._save or not self.run.flyer.steps:
            raise InputError("nothing has been flown yet")
        try:
            return f"Saved in {self._save(self.run)}"
        except OSError as error:
            raise InputError(f"it could not be saved ({error})") from None

    def advance(self, seconds: float, most_work: float = math.inf) -> float:
        """Fly on, and return the share of these seconds for which there was time."""
        step, began = self._plan.timing.step, time.thread_time()
        steps, self._owed = divmod(self._owed + seconds, step)
        done, most = 0, min(CHUNK, math.ceil(_EVENTS_EVERY / step))
        while done < steps and not self.run.flyer.ended:
            if time.thread_time() - began > most_work:
                return done / steps
            self.run.fly(count := min(most, int(steps) - done))
            self.controls.watch()
            self._extend_trail()
            done += count
        return 1.0

    def _extend_trail(self) -> None:
        if not len(self.run.recent):
            return
        place = self.run.recent[-1, [self.run.columns[name] for name in PLACE[:3]]]
        apart = not self._trail or math.dist(place, self._trail[-1]) > self._scene.size / 10
        if apart and np.isfinite(place).all():
            self._trail.append(place.tolist())
        if len(self._trail) > _MOST_TRAIL:
            self._trail[: _MOST_TRAIL // 2] = self._trail[: _MOST_TRAIL // 2 : 2]
            self._trail_number += 1

    def frame(
        self, elapsed: float, trail: tuple[int, int] = (0, 0), phase: float | None = None
    ) -> dict[str, Any]:
        """Advance by this much wall-clock time, and return the frame to show.

        `trail` is the number and the length of the trail that the page has already. `phase` is
        that at which the page's strobe wants the wings, in turns.
        """
        run, speed = self.run, 0.0 if self.paused else self.speed
        kept_up = self.advance(elapsed * speed, _MOST_WORK)
        self._pace += min(elapsed, 1) * (kept_up - self._pace)
        self._summary_age += elapsed
        if self._summary_age > _EVENTS_EVERY or run.flyer.ended:
            self._summary, self._summary_age = run.summary(), 0.0

        now, size = run.now(), self._scene.size
        values, means = self.controls.values(now), instruments.beat_means(run, now)
        hertz = instruments.beat_frequency(run, now) if speed and not run.flyer.ended else 0.0
        shown = now
        if hertz and phase is not None:
            shown = now | self._at_phase(math.tau * phase, now["time"] - 1 / hertz)
        behind = speed and self._pace < 0.9
        remark = f"this computer manages {self._pace * speed:.2g}×" if behind else ""
        known = trail[1] if trail[0] == self._trail_number else 0
        hovers = "height" in values and not values["speed"]
        return {
            "time": now["time"],
            "paused": self.paused,
            "speed": self.speed,
            "place": [shown[name] for name in PLACE],
            "limbs": self._scene.limbs(lambda name: np.array(shown[name]), 1)[0].tolist(),
            "goal": [values[PLACE[0]], values[PLACE[1]], -values["height"]] if hovers else None,
            "trail": {"number": self._trail_number, "kept": known, "points": self._trail[known:]},
            "remark": remark,
            "hertz": hertz,
            "dials": {name: values[name] for name in self.controls.dials},
            "figures": instruments.figures(run, now, means, 2 if size < 2 else 1),
            "control": run.in_control,
            "events": [
                [event["time"], event["message"], "bad" * is_alarm(event)]
                for event in self._summary["events"][-_MOST_EVENTS:]
            ],
            "ending": self._ending(),
        }

    def _ending(self) -> list[str]:
        """A title, a tone and sentences: how it ended, and what went wrong before that."""
        if not self.run.flyer.ended:
            return []
        summary = self._summary
        alarms = list(filter(is_alarm, summary["events"]))
        before = [
            f"Before that, at {event['time']:.4g} s: {event['message']}"
            for event in alarms[:3]
            if event["kind"] != summary["outcome"]
        ]
        tone = "good" if summary["success"] else "bad"
        return [f"It has {summary['outcome']}", tone, *filter(None, [summary["cause"]]), *before]

    def _at_phase(self, wanted: float, since: float) -> dict[str, float]:
        """The row of the last wingbeat whose phase is nearest to the wanted one."""
        run, names = self.run, ("time", self._plan.loop.vehicle.phase.name())
        times, phase = (run.recent[:, run.columns[name]] for name in names)
        return run.named(run.recent[np.argmax(np.cos(phase - wanted) - 2 * (times < since))])

    def page(self, token: str) -> Page:
        """The page sends `token` with each request."""
        scenario, controls = self._plan.scenario, self.controls
        dials = {
            name: asdict(dial) | dict(zip(("factor", "unit"), shown_in(dial.unit), strict=True))
            for name, dial in controls.dials.items()
        }
        # A wing's force peaks at several times its share of the weight.
        vehicle = scenario.vehicle
        force = vehicle.mass * vehicle.gravity * (1 if vehicle.periodic else 0.5)
        setup = {
            "token": token,
            "model": self._scene.model(force),
            "dials": dials,
            "actions": list(controls.actions),
            "keys": controls.keys,
        }
        html = f"<style>{asset('live.css')}</style>{asset('live.html')}{embedded(setup, 'live')}"
        return Page(scenario.name, "", "live").markup(html, "space.js", "scene.js", "live.js")
