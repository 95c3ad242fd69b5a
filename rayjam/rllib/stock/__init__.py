"""Stock RLlib policies as baselines: PPO trained here, and checkpoints that were trained elsewhere."""

from rayjam.rllib.stock.policy import StockPolicy
from rayjam.rllib.stock.ppo import ppo_iterations, train_ppo

__all__ = ["StockPolicy", "ppo_iterations", "train_ppo"]
