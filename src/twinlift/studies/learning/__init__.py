"""Flights as environments for reinforcement learning."""
