"""Teach a linear policy to hover the bicopter, by an evolution strategy. Needs the `rl` extra."""

import numpy as np

import twinlift

PAIRS, GENERATIONS, SPREAD, PACE = 128, 80, 0.03, 0.012

scenario = twinlift.load("bicopter", {"run.duration": "3 s", "run.step": "5 ms"})
envs = twinlift.make_vector_env(scenario, 2 * PAIRS, hold=2)
shape = (len(envs.action_names), len(envs.observation_names))


def returns(weights: np.ndarray, centre: np.ndarray, seed: int) -> np.ndarray:
    """The reward that each environment gathers in one episode, under its own weights."""
    seen, _ = envs.reset(seed=seed)
    total, flying = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while flying.any():
        actions = (weights @ (seen - centre)[:, :, None])[:, :, 0]
        seen, rewards, terminated, truncated, _ = envs.step(actions)
        total += rewards * flying
        flying &= ~(terminated | truncated)
    return total


random = np.random.default_rng(0)
centre = envs.reset(seed=0)[0].mean(axis=0)
policy = np.zeros(shape)
untrained = returns(policy, centre, seed=10_000).mean()
for generation in range(GENERATIONS):
    nudges = random.standard_normal((PAIRS, *shape))
    scores = returns(policy + SPREAD * np.concatenate([nudges, -nudges]), centre, generation)
    gains = (scores[:PAIRS] - scores[PAIRS:]) / scores.std()
    policy += PACE * np.tensordot(gains, nudges, 1) / np.sqrt(PAIRS)
trained = returns(policy, centre, seed=10_000).mean()
print(f"Mean return, of 150 at most: untrained {untrained:.0f}, trained {trained:.0f}")
