description: Probabilistic Q-learning, with no mean action, from scratch on each task
extends: mfq
agent: {mean_action: false}
