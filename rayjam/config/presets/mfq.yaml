description: Mean-field Q-learning, from scratch on each task
extends: mmfq
iterations: 8
tasks: {test: 6}
meta: {method: none, online_steps: 250}
adapt: {steps: null}
