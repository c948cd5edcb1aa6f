"""Print Crazyflow's steps a second on one core, as JSON. It needs Crazyflow, and not Twinlift."""

import json
import os
import sys
from collections.abc import Callable
from timeit import repeat

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

import numpy as np
from crazyflow import Control, Sim
from crazyflow.envs import ReachPosEnv

WORLDS, CALLS = int(sys.argv[1]), int(sys.argv[2])


def calls_a_second(work: Callable[[], object]) -> float:
    for _ in range(3):  # JAX compiles during the first.
        work()
    return CALLS / min(repeat(work, number=CALLS, repeat=3))


def closed_loop() -> float:
    sim = Sim(n_worlds=WORLDS, control=Control.state)
    goal = np.zeros(sim.data.controls.state.cmd.shape)
    goal[..., 2] = 1
    sim.state_control(goal)

    def work() -> None:
        sim.step(100)
        sim.data.states.pos.block_until_ready()

    return 100 * WORLDS * calls_a_second(work)


def environment() -> float:
    envs = ReachPosEnv(num_envs=WORLDS, freq=50)  # Its physics runs at 500 Hz.
    envs.reset(seed=0)
    actions = envs.action_space.sample()
    return WORLDS * calls_a_second(lambda: np.asarray(envs.step(actions)[1]))


print(json.dumps({"physics": closed_loop(), "environment": environment()}))
