"""What a part is, and the vehicle under construction to which it adds its equations."""

from twinlift.assembly.assembly import Assembly
from twinlift.assembly.declarations import Command, Role, Shape
from twinlift.assembly.part import PARTS, Order, Part

__all__ = ["PARTS", "Assembly", "Command", "Order", "Part", "Role", "Shape"]
