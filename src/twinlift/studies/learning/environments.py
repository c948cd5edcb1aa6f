"""Gymnasium's single and vector interfaces to a batch of episodes."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.scenario.scenario import Scenario
from twinlift.studies.learning.episodes import EpisodeBatch, Options
from twinlift.studies.learning.task import BOUND

Info = dict[str, Any]


class _BaseEnv:
    def __init__(self, scenario: Scenario, count: int, options: Options) -> None:
        self._episodes, self._reward = EpisodeBatch(scenario, count, options), options.reward
        self._started = False
        self.period = self._episodes.period
        """The duration of one action, in seconds."""
        self.action_names = list(scenario.vehicle.commands)
        self.observation_names = self._episodes.observation.names

    def _spaces(self) -> tuple[Box, Box]:
        observations, actions = len(self.observation_names), len(self.action_names)
        return Box(-BOUND, BOUND, (observations,)), Box(-1, 1, (actions,))

    def _restart(self, generator: np.random.Generator, episodes: Array) -> Array:
        if generator is not self._episodes.generator:
            self._episodes.seed(generator)
        self._episodes.restart(episodes)
        self._started = True
        return self._episodes.observe(fresh=True)[0]

    def _advance(self, actions: Array) -> None:
        if not self._started:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        self._episodes.advance(actions)

    def _own_rewards(self, actions: Array, ended: Array) -> Array:
        assert self._reward
        return np.asarray(self._reward(self._episodes.signals() | {"ended": ended}, actions), float)


class FlightEnv(_BaseEnv, gymnasium.Env[Array, Array]):
    """One vehicle. An episode terminates when it crashes or diverges."""

    def __init__(self, scenario: Scenario, options: Options) -> None:
        super().__init__(scenario, 1, options)
        self.observation_space, self.action_space = self._spaces()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        gymnasium.Env.reset(self, seed=seed)
        return self._restart(self.np_random, np.zeros(1, int))[0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, Info]:
        self._advance(actions := np.asarray(action, float)[None])
        observations, rewards, terminated = self._episodes.observe()
        reward = (self._own_rewards(actions, terminated) if self._reward else rewards).item()
        ended = terminated.item()
        truncated = self._episodes.elapsed.item() >= self._episodes.length
        info = {}
        if ended or truncated:
            (failure,) = self._episodes.failures(np.zeros(1, int))
            info = {"success": not failure, "is_success": not failure, "failure": failure}
        return observations[0], reward, ended, truncated, info


class FlightVectorEnv(_BaseEnv, VectorEnv[Array, Array, Array]):
    """Many vehicles in one compiled loop. One generator, and so one seed, serves them all."""

    def __init__(
        self, scenario: Scenario, num_envs: int, options: Options, autoreset: AutoresetMode | str
    ) -> None:
        try:
            self._mode = AutoresetMode(autoreset)
        except ValueError:
            known = ", ".join(mode.value for mode in AutoresetMode)
            raise InputError(f"choose from: {known}", "autoreset_mode") from None
        super().__init__(scenario, num_envs, options)
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": self._mode}
        self.single_observation_space, self.single_action_space = self._spaces()
        self.observation_space, self.action_space = (
            batch_space(s, num_envs) for s in self._spaces()
        )
        self._done, self._no_failures = np.zeros(num_envs, bool), np.full(num_envs, "", object)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """`options={"reset_mask": mask}` resets some environments only."""
        VectorEnv.reset(self, seed=seed)
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if (
            mask.shape != (self.num_envs,)
            or mask.dtype != bool
            or not (self._started or mask.all())
        ):
            cause = f"expected {self.num_envs} booleans, all true at the first reset"
            raise InputError(cause, "reset_mask")
        self._done[mask] = False
        return self._restart(self.np_random, np.flatnonzero(mask)), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        episodes, (finished,) = self._episodes, self._done.nonzero()
        if len(finished) and self._mode is AutoresetMode.DISABLED:
            raise gymnasium.error.ResetNeeded(
                'Reset the finished environments, with options={"reset_mask": ...}.'
            )
        self._advance(actions := np.asarray(actions, float))
        if len(finished):
            episodes.restart(finished)
        observations, rewards, terminated = episodes.observe()
        if self._reward:
            rewards = np.full(self.num_envs, self._own_rewards(actions, terminated))
        rewards[finished] = 0
        truncated = episodes.elapsed >= episodes.length
        self._done = terminated | truncated
        (finished,) = self._done.nonzero()
        info = self._verdicts(finished) if len(finished) else {}
        if self._mode is AutoresetMode.SAME_STEP and info:
            final = np.full(self.num_envs, None, object)
            for index in finished:
                final[index] = observations[index]
            info |= self._masked({"final_obs": final, "final_info": dict(info)})
            observations = self._restart(self.np_random, finished)
            self._done = np.zeros_like(truncated)
        return observations, rewards, terminated, truncated, info

    def _verdicts(self, finished: Array) -> Info:
        failure, success = self._no_failures.copy(), np.zeros(self.num_envs, bool)
        failure[finished] = failed = self._episodes.failures(finished)
        success[finished] = failed == ""
        return self._masked({"success": success, "is_success": success.copy(), "failure": failure})

    def _masked(self, info: Info) -> Info:
        """Add Gymnasium's masks, which say that only the finished episodes have these keys."""
        return info | {f"_{name}": self._done.copy() for name in info}
