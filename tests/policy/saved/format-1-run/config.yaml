workers: 0
gpus: 1.0
wait_for_nodes: 0.0
checkpoint_seconds: 30.0
max_restarts: 5
validations: 0
tracking:
  enabled: true
  uri: null
  experiment: rayjam
  patience_seconds: 30.0
problem: jamming
name: mmfq
description: The UAV paper's meta mean-field Q-learning, with one network per pair
seed: 0
iterations: 20
device: cpu
episodes: 1
task: null
meta:
  method: maml
  tasks_per_iteration: 2
  group_size: 1
  inner_steps: 1
  inner_lr: 0.01
  outer_lr: 0.003
  final_lr_share: 1.0
  target_blend: 0.01
  online_steps: 50
  reptile_step: 0.5
  max_loss: 1000000.0
  pool_size: 1
  pool_rule: nearest
  pool_spacing: 0.0
  pool_blend: 0.5
adapt:
  steps: 0
  steps_on_request: 0
  lr: 0.0003
  batch_size: 32
  replay_size: 200
  update_every: 1
  target_blend: 0.01
scenario:
  name: paper
  pairs: 4
  channels: 5
  jammers: 2
  sinr_threshold_db: 48.16
  slots: 100
  slot_s: 0.01
  transmit_s: 0.008
  area_m:
  - 3000.0
  - 1500.0
  altitude_m: 80.0
  pair_range_m: 50.0
  neighbour_range_m: 100.0
  mobility:
    speed_memory: 0.8
    heading_memory: 0.8
    mean_speed_m_s: 15.0
    start_speed_m_s:
    - 10.0
    - 20.0
    speed_noise_m_s: 2.0
    heading_noise_rad: 0.3
  radio:
    power_dbm: 23.0
    noise_dbm: -114.0
    noise_figure_db: 9.0
    antenna_gain_dbi: 3.0
    bandwidth_hz: 5000000.0
    path_loss: log-distance
    loss_at_1km_db: 103.8
    loss_exponent: 2.09
    carrier_hz: 5800000000.0
    fading: rayleigh
    rician_k_db: 3.0
    fading_correlation: 0.0
    wanted_fading: true
    switch_cost: 0.0
  sensing:
    missed_detection: 0.0
    false_alarm: 0.0
    energy_error_db: 0.0
    half_duplex: false
    scan_share: 1.0
  jammer:
    behaviour:
    - follower
    - reactive
    power_dbm: 23.0
    width: 1
    dwell_s: 2.28
    speed_m_s: 0.0
    grid:
    - 10
    - 5
    - 3
    ceiling_m: 160.0
    cells: null
    matrix: null
    successors: null
    steps:
    - 4
    - -4
    - -8
    - 12
    - 16
    - -16
    test_steps:
    - 8
    - -12
    delay_slots: 1
    reaction_s: 0.2
    change_slot: null
  rules:
    stay_failures: 4
    quietest_failures: 2
    quietest_chance: 0.5
    quietest_flees: false
    listen_free_db: 14.0
    listen_chance: 0.1
    listen_hold: 1000
    bandit_memory: 0.8
    bandit_prior: 0.2
    bandit_prior_slots: 1.0
    bandit_flees: false
agent:
  network: per-pair
  hidden: 4
  observation: paper
  mean_action: true
  idle: false
  reward: own
  fairness: 1.0
  transmit_cost: 0.0
  success_memory: 0.99
  learning_success_memory: null
  discount: 0.95
  temperature: 0.05
  epsilon: 0.0
  environments: 8
  rollout_slots: 4
  carry: true
  inertia: 0.0
  hop_learning_slots: null
  export_pair: 0
tasks:
  train: 30
  validation: 4
  test: 2
mix: {}
baselines:
- fixed
- stay
- central
