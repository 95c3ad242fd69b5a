# pip install mpe2
problem: rllib
env: mpe2.simple_spread_v4
env_config:
  N: 3
  local_ratio: {uniform: [0.0, 0.5]}
meta: {method: maml}
