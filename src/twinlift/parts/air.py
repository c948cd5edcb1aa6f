"""The air around the vehicle: its density, and the wind with its shear, gusts and turbulence."""

import math
from typing import Annotated, Any

import casadi as ca
from pydantic import BeforeValidator

from twinlift.aero import atmosphere, dryden
from twinlift.assembly import Assembly, Order, Part, Phase, Steps
from twinlift.errors import suggestion
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import ORIGIN, norm, vector
from twinlift.schema import (
    NED,
    XYZ,
    Duration,
    Frequency,
    Length,
    Quantity,
    Speed,
    Table,
    Time,
    Triple,
    Vector,
    key,
    require,
)

WIND = [f"air.wind.{c}" for c in NED]
"""The keys of the mean wind's components."""
_HEIGHT_RATE = 50.0
"""In Hz: how often density and shear follow the vehicle's height."""
_TURBULENT_PEAK = 0.5
"""Of the intensity: about three standard deviations of the horizontal part, near the ground."""
_INTENSITIES = {"light": "15 kt", "moderate": "30 kt", "severe": "45 kt"}


class Atmosphere(Table):
    elevation: Annotated[float, Quantity("m", at_least=-1000, at_most=20_000)] = key(
        "Height of the ground above sea level", 0.0
    )
    warming: Annotated[float, Quantity("K", at_least=-100, at_most=100)] = key(
        "Temperature above that of the standard atmosphere", 0.0
    )


class Shear(Table):
    height: Length = key("Height at which the wind is `air.wind`", 20 * dryden.FOOT)
    roughness: Length = key("Roughness length: where the wind falls to zero", 0.15 * dryden.FOOT)

    def model_post_init(self, _: object) -> None:
        require(self.roughness < self.height, "roughness must be less than height")

    def share(self, height: Expr) -> Expr:
        """The logarithmic profile."""
        return ca.log(ca.fmax(height / self.roughness, 1)) / ca.log(self.height / self.roughness)


class Gust(Table):
    at: Time = key("Time at which the gust begins")
    duration: Duration = key("Length of the whole gust")
    velocity: Annotated[Triple, Vector("m/s")] = key("Peak velocity: north, east, down")

    def wind(self, time: Expr) -> Expr:
        phase = clamp((time - self.at) * (math.tau / self.duration), 0, math.tau)
        return (1 - ca.cos(phase)) * (vector(self.velocity) / 2)


def _named_speed(value: Any) -> Any:
    if not (isinstance(value, str) and value.isalpha()):
        return value
    hint = suggestion(value, _INTENSITIES)
    require(value in _INTENSITIES, f"expected a speed, or a named intensity. {hint}")
    return _INTENSITIES[value]


class Turbulence(Table):
    intensity: Annotated[float, Quantity("m/s", at_least=0), BeforeValidator(_named_speed)] = key(
        '"light", "moderate", "severe", or the wind speed at 20 ft that sets it'
    )
    rate: Frequency = key("How often the turbulence is updated", 100.0)
    min_speed: Speed = key("Least speed at which eddies pass, so that a hover meets them too", 2.0)

    def wind(self, name: str, vehicle: Assembly, mean: Expr) -> Expr:
        clock = vehicle.clock(name, self.rate)
        state = column(clock.hold(f"{name}.{entry}", 0.0) for entry in dryden.STATES)
        noise = column(clock.noise() for _ in dryden.STATES)
        horizontal, vertical, ratio = dryden.scales(-vehicle.position_W[2])
        travel = ca.fmax(ca.norm_2(vehicle.velocity_W - mean), self.min_speed) / self.rate
        memory = 1 - clock.first
        drawn = dryden.advanced(state, noise, travel / horizontal, travel / vertical, memory)
        clock.set(state, drawn)

        along, across, down = ca.vertsplit(0.1 * self.intensity * dryden.components(drawn))
        heading = mean[:2] + ca.DM([1e-9, 0])  # North, in calm air.
        north, east = ca.vertsplit(heading * (ratio / ca.norm_2(heading)))
        wind = column(clock.hold(f"{name}.{component}", 0.0) for component in NED)
        level = (along * north - across * east, along * east + across * north)
        clock.set(wind, column([*level, down]))
        return wind


_NAMED = BeforeValidator(lambda value: {"intensity": value} if isinstance(value, str) else value)


class Air(Part):
    """The air around the vehicle."""

    table, implied, order = "air", True, Order.AIR

    density: Annotated[float, Quantity("kg/m^3", at_least=0)] = key(
        "Density", atmosphere.SEA_LEVEL_DENSITY
    )
    viscosity: Annotated[float, Quantity("m^2/s", above=0)] = key(
        "Kinematic viscosity", atmosphere.SEA_LEVEL_VISCOSITY
    )
    atmosphere: Atmosphere | None = key("Use the standard atmosphere for those two keys", None)
    wind: Annotated[Triple, Vector("m/s")] = key("Velocity of the air: north, east, down", ORIGIN)
    shear: Shear | None = key("The horizontal wind grows with height", None)
    gusts: tuple[Gust, ...] = key("One-minus-cosine gusts, on top of the wind", ())
    turbulence: Annotated[Turbulence | None, _NAMED] = key(
        "Dryden turbulence: a table, or just its intensity", None
    )

    def model_post_init(self, _: object) -> None:
        for name in sorted({"density", "viscosity"} & self.model_fields_set):
            require(not self.atmosphere, f"the atmosphere sets the {name}; give only one of them")

    def without_wind(self) -> Part:
        return self.model_copy(update={"wind": ORIGIN}) if any(self.wind) else self

    def build(self, name: str, vehicle: Assembly) -> Steps:
        vehicle.density, vehicle.viscosity, wind = self.density, self.viscosity, vector(self.wind)
        height = -vehicle.position_W[2]
        if self.atmosphere or self.shear:
            clock = vehicle.clock(name, _HEIGHT_RATE)
        if site := self.atmosphere:
            density = atmosphere.density(site.elevation + height, site.warming)
            vehicle.density = clock.sampled(f"{name}.density", density)
            vehicle.viscosity = atmosphere.viscosity(site.elevation, site.warming)
            vehicle.signal(f"{name}.density", "kg/m^3", vehicle.density)
        if self.shear:
            share = clock.sampled(f"{name}.shear", self.shear.share(height))
            wind = ca.vertcat(share * wind[:2], wind[2])
        if self.turbulence:
            vehicle.turbulence_W = self.turbulence.wind(f"{name}.turbulence", vehicle, wind)
            wind = wind + vehicle.turbulence_W
        for index, gust in enumerate(self.gusts):
            wind = wind + gust.wind(vehicle.time)
            vehicle.time_scale(f"{name}.gusts.{index}.duration", "a gust", gust.duration / math.tau)

        vehicle.wind_W, vehicle.wind_speed = wind, ca.norm_2(vector(self.wind))
        peaks = [0, *(ca.norm_2(vector(gust.velocity)) for gust in self.gusts)]
        turbulent = _TURBULENT_PEAK * self.turbulence.intensity if self.turbulence else 0
        vehicle.gust_speed = ca.mmax(column(peaks)) + turbulent
        vehicle.signal("airspeed", "m/s", norm(vehicle.velocity_W - wind, 1e-15))
        if not ca.SX.is_zero(wind):
            vehicle.signal("wind", "m/s", wind, NED)
        yield Phase.OUTPUTS
        if vehicle.fixed_wings:
            vehicle.signal("air_velocity", "m/s", vehicle.free_stream_velocity(vehicle.root), XYZ)
