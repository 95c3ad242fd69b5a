description: Mean-field Q-learning, from scratch on each task
extends: mmfq
iterations: 24
tasks: {test: 6}
meta: {method: none, online_steps: 250}
adapt: {steps: null, lr: 0.001}
