description: Trains uav-fair from nothing over the whole range of worlds, as the shipped policy was
problem: jamming
scenario: paper
workers: 2
iterations: 72
validations: 7
tasks: {train: 1000, validation: 12, test: 6}
agent:
  network: fair
  hidden: 96
  discount: 0.92
  fairness: 1.2  # above 1, because a short horizon undervalues a long turn on a channel
  rollout_slots: 32
  transmit_cost: 0.02
fair:
  scenario_share: 0
meta:
  method: reptile
  online_steps: 40
  reptile_step: 1.0
  final_lr_share: 0
adapt:
  steps: 0  # it learns the jammers and the others as it acts, so it is scored as it would be deployed
  steps_on_request: 100
  lr: 0.0015
  final_lr_share: 0
  muon_weights: ["*.matrix0", "*.matrix1"]
  batch_size: 1536
  updates: 12
