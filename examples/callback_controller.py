"""A controller as a plain Python function. It holds the bicopter's height, and nothing else.

twinlift run bicopter --controller examples/callback_controller.py:hold_height
"""

MASS, GRAVITY = 8.5, 9.81


def hold_height(measured: dict[str, float], wanted: dict[str, float]) -> dict[str, float]:
    too_low = measured["position.down"] - wanted["position.down"]
    upward = GRAVITY + 2.0 * too_low + 2.5 * measured["velocity.down"]
    return {"rotors.left.thrust": MASS * upward / 2, "rotors.right.thrust": MASS * upward / 2}
