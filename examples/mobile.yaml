# pip install mobile-env
problem: rllib
env: mobile_env:mobile-small-ma-v0
env_config:
  config:
    ue: {velocity: {uniform: [0.5, 5.0]}}
iterations: 200  # a step of this environment takes a millisecond
meta: {method: maml}
