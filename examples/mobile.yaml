# pip install mobile-env
problem: rllib
env: mobile_env:mobile-small-ma-v0
env_config:
  config:
    ue: {velocity: {uniform: [0.5, 5.0]}}
meta: {method: maml}
