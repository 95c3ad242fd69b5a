description: One fair mean-field network for all pairs and channels, which learns the jammers' pattern
problem: jamming
scenario: paper
workers: 2
iterations: 190
tasks: {train: 1000, validation: 3, test: 6}
agent:
  network: shared
  hidden: 48
  observation: sensing
  idle: true
  reward: fair
  transmit_cost: 0.18
  fairness: 1.3
  success_memory: 0.995
  learning_success_memory: 0.975
  discount: 0.5
  temperature: 0.02
  inertia: 0.03
  epsilon: 0.001
  environments: 1
  rollout_slots: 75
meta:
  method: reptile
  online_steps: 150
  reptile_step: 1.0
  final_lr_share: 0.05
  outer_lr: 0.01  # this and the next are for the gradient methods
  target_blend: 0.1
adapt:
  steps: 0  # it learns the jammers' pattern as it acts, so it is scored as it would be deployed
  steps_on_request: 500
  batch_size: 12
  update_every: 3
  replay_size: 500
  lr: 0.0015
  target_blend: 0.05
# The network fits any size, so most training worlds are small and quick. Later entries override earlier ones.
mix:
  errors: {choice: [{}, {}, {}, {}, {sensing: {energy_error_db: 3}}]}
  drawn_jammers: {choice: [{jammer: {matrix: null, cells: null}}]}
  sinr_threshold_db: {choice: [48.16, 48.16, 30, 30, 18]}
  world:
    choice:
      - {pairs: 80, channels: 64, jammers: 2, sinr_threshold_db: 48.16}
      - {pairs: 50, channels: 40, jammers: 1, sinr_threshold_db: 48.16}
      - {pairs: 50, channels: 40, jammers: 1, sinr_threshold_db: 48.16}
      - {pairs: 80, channels: 64, jammers: 2, sinr_threshold_db: 30}
      - {pairs: 50, channels: 40, jammers: 0}
      - {pairs: 24, channels: 48, jammers: 2}
      - {pairs: 60, channels: 24, jammers: 1}
      - {pairs: 80, channels: 10, jammers: 1}
      - &contested
        pairs: 20
        channels: 40
        jammers: 4
        sinr_threshold_db: 30
        jammer: {behaviour: [sweep, markov, follower], width: 4, successors: [0.8, 0.2]}
      - *contested
