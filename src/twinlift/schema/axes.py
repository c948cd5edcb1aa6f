"""The names of a vector's components, in keys and in signals."""

NED, XYZ, EULER = ("north", "east", "down"), ("x", "y", "z"), ("roll", "pitch", "yaw")
COMPONENTS = {name: index for names in (XYZ, NED, EULER) for index, name in enumerate(names)}
