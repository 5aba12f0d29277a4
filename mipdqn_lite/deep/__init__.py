"""Deep reinforcement learning: shared parts, and one file for each algorithm."""

from . import actor_critic, ddpg, dqn, ppo, reinforce, sac, td3
from .agent import Agent, evaluate, load_agent
from .training import Options, to_wandb

__all__ = [
    "Agent",
    "Options",
    "actor_critic",
    "ddpg",
    "dqn",
    "evaluate",
    "load_agent",
    "ppo",
    "reinforce",
    "sac",
    "td3",
    "to_wandb",
]
