problem: rllib
env: examples.beacon:Beacon
env_config:
  bearing: {uniform: [0, 360]}
meta: {method: maml}
