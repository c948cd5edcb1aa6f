"""A propeller, whose thrust and torque depend on its speed and on the air that flows through it."""

import math
from dataclasses import dataclass
from typing import Annotated

import casadi as ca
from pydantic import Field

from twinlift.aero.equivalent_blade import EquivalentBlade, continued, ideal_power, typical_curves
from twinlift.aero.rotor_disc import BladeModel
from twinlift.assembly import Assembly
from twinlift.assembly.structure import structural
from twinlift.errors import InputError
from twinlift.kernel import Expr
from twinlift.parts.blade import Airfoil, fitted_blade, shape_in
from twinlift.parts.propeller_fit import (
    FIGURE_OF_MERIT,
    PropellerFit,
    fit_propeller,
    read,
    stated_diameter,
)
from twinlift.readers.stand import StandLog
from twinlift.schema import File, Length, Pair, Quantity, Range, Table, Triple, Vector, key, require

_INERTIA = 0.04
"""In kg/m³, times the fifth power of the diameter: typical of moulded two-blade propellers."""
_ADVANCE_MARGIN, _SPEED_MARGIN = 0.1, 1.25
"""How far beyond its data a fit is used without a notice."""
_IDLE = 0.25
"""Below this fraction of the data's top speed, thrust is too small for its error to matter."""
_TYPICAL_THRUST = 0.1
"""C_T at rest, for a propeller of which only the diameter is known."""


@dataclass(frozen=True)
class Blades:
    """A propeller, ready to fly."""

    model: BladeModel
    inertia: Expr
    table: PropellerFit | None = None
    fit_error: float | None = None

    @property
    def constants(self) -> tuple[Expr, Expr]:
        """Typical thrust and torque over the square of the speed in rad/s, at rest at sea level."""
        return self.model.static_constants(None)


class Propeller(Table):
    geometry: File | None = key("Radius, chord and twist: APC's .PE0, UIUC's _geom or a CSV", None)
    blades: Annotated[int, Field(ge=1, le=30)] | None = key(
        "Number of blades; by default, that which the geometry gives", None
    )
    airfoil: Airfoil | None = key(
        'A name such as "naca4412", or a file of coordinates or a polar; by default the '
        "geometry's own sections, or else NACA 4412",
        None,
    )
    files: tuple[File, ...] = key("UIUC or APC tables or stand logs, for `thrust` and `power`", ())
    speeds: Annotated[Pair | None, Range("Hz", at_least=0)] = key(
        "Fit only the rows at these speeds; for tables, by default a tip Mach of 0.15 to 0.55", None
    )
    thrust: Annotated[Triple | None, Vector()] = key(
        "a, b and c in C_T = a + b J + c J². If b and c are 0, it falls as a typical one does", None
    )
    power: Annotated[Triple | None, Vector()] = key("a, b and c in C_P = a + b J + c J²", None)
    diameter: Length | None = key("Diameter; by default, that which the files give", None)
    inertia: Annotated[float | None, Quantity("kg*m^2", above=0)] = key(
        "Inertia of all that spins; by default, that of a moulded propeller of this size", None
    )

    def model_post_init(self, _: object) -> None:
        given = [c for c in (self.thrust, self.power) if c]
        sources = bool(self.geometry) + bool(self.files) + bool(given)
        choice = "give one of geometry, files, or thrust and power"
        require(sources <= 1, choice)
        require(len(given) != 1, "thrust and power go together: give both")
        require(bool(sources) or self.diameter is not None, f"{choice}, or at least the diameter")
        require(bool(self.files) or not self.speeds, "speeds has no effect without files")
        require(bool(self.geometry) or not self.airfoil, "airfoil has no effect without geometry")
        for coefficients in given:
            require(coefficients[0] > 0, "thrust and power must be positive at rest")

    @property
    def only_sized(self) -> bool:
        return not (self.geometry or self.files or self.thrust)

    def built(self, at: str, pitching: bool = False, torque_ratio: Expr = None) -> Blades:
        """`pitching` is whether a servo changes the pitch of all its blades together."""
        if self.geometry:
            return self._from_geometry(at, pitching)
        doubts = [note for f in self.files for note in read(f).notes if "diameter" in note]
        diameter = self._diameter(at, stated_diameter(self.files), doubts)
        inertia = _INERTIA * diameter**5 if self.inertia is None else self.inertia
        if self.thrust and self.power:
            return Blades(EquivalentBlade(diameter, *continued(self.thrust, self.power)), inertia)
        if not self.files:
            per_thrust = ideal_power(1.0) / FIGURE_OF_MERIT  # C_P over C_T to the power 1.5.
            thrust = _TYPICAL_THRUST
            if torque_ratio is not None:
                thrust = (math.tau * torque_ratio / (diameter * per_thrust)) ** 2
            curves = typical_curves(thrust, per_thrust * thrust**1.5)
            return Blades(EquivalentBlade(diameter, *curves), inertia)
        logged = any(isinstance(read(file), StandLog) for file in self.files)
        speeds = self.speeds and (structural(self.speeds[0]), structural(self.speeds[1]))
        fit = fit_propeller(self.files, structural(diameter) if logged else None, speeds)
        curves = continued(fit.thrust, fit.power)
        error = max(fit.thrust_error, fit.power_error or 0)
        return Blades(EquivalentBlade(diameter, *curves), inertia, fit, error)

    def _from_geometry(self, at: str, pitching: bool) -> Blades:
        assert self.geometry
        shape = shape_in(self.geometry)
        diameter = structural(self._diameter(at, shape.diameter, list(shape.notes)))
        if not (count := self.blades or shape.blades):
            raise InputError(
                "this key is required, as the geometry does not give it", f"{at}.blades"
            )
        inertia = _INERTIA * diameter**5
        if shape.inertia and shape.blades and shape.diameter:
            inertia = shape.inertia * count / shape.blades * (diameter / shape.diameter) ** 5
        model = fitted_blade(self.geometry, diameter, count, self.airfoil, pitching)
        return Blades(model, inertia if self.inertia is None else self.inertia, None, model.error)

    def _diameter(self, at: str, stated: float | None, doubts: list[str]) -> Expr:
        if self.diameter is None and stated is None:
            cause = ": ".join(["this key is required, as no file gives it", *doubts[:1]])
            raise InputError(cause, f"{at}.diameter")
        return stated if self.diameter is None else self.diameter


def report_fit(at: str, vehicle: Assembly, blades: Blades, speed: Expr, inflow: Expr) -> None:
    """Put the fit's error in the summary, with a notice if the flight leaves its data."""
    if blades.fit_error is not None:
        vehicle.figure(f"{at}.fit_error", "", blades.fit_error)
    if not (fit := blades.table):
        return
    low, high = fit.advance
    per_radian = blades.model.radius / math.pi
    miss = ca.fabs(inflow - ((low + high) / 2 * per_radian) * speed)
    outside = miss > (((high - low) / 2 + _ADVANCE_MARGIN) * per_radian) * speed
    covered, top = f"an advance ratio of {low:.2g} to {high:.2g}", 0.0
    if low == high == 0:
        covered = "at rest"
    if fit.speeds:
        top = math.tau * fit.speeds[1]
        outside = ca.logic_or(outside, speed > _SPEED_MARGIN * top)
        covered += f", up to {60 * fit.speeds[1]:,.0f} rpm"
    message = f"the propeller ran outside its data ({covered})"
    vehicle.notice(f"{at}.files", message, ca.logic_and(outside, speed > _IDLE * top), "table")
