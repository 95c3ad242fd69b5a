description: The shipped fair policy, which fits any world, trained further for the scenario
extends: uav-fair-range
start: uav-fair
iterations: 5
validations: 1
tasks: {validation: 4}
fair:
  scenario_share: 0.75  # the rest keeps the policy good elsewhere
  worlds: 8  # more copies of fewer episodes are quicker
  radios: 240
adapt:
  lr: 0.001
