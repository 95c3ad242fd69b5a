description: Independent ε-greedy Q-learning, with no mean action, from scratch on each task
extends: mfq
agent: {mean_action: false, temperature: 0, epsilon: 0.05}
