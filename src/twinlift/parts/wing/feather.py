"""How a wing turns about its span."""

import math
from typing import Annotated, Literal

from twinlift.parts.wing.mover import Sprung
from twinlift.parts.wing.prescribed import Prescribed
from twinlift.schema import Quantity, by_kind, key, require


class Hinge(Sprung):
    """A passive hinge: air and inertia flip the wing."""

    kind: Literal["hinge"] = "hinge"
    stop: Annotated[float | None, Quantity("rad", above=0, at_most=math.pi)] = key(
        "Either way from hanging straight down; a larger stop is a smaller angle of attack", None
    )

    def model_post_init(self, _: object) -> None:
        if self.stop is None:
            require(self.stiffness > 0, "a hinge needs a stop or a stiffness, or it makes no lift")


AnyFeather = Annotated[Hinge | Prescribed, by_kind(Hinge, Prescribed)]
