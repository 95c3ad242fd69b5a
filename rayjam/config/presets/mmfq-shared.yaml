description: One fair mean-field network for all pairs and channels, which learns the jammers' pattern
problem: jamming
scenario: paper
iterations: 400
tasks: {train: 1000, validation: 3, test: 6}
agent:
  network: shared
  hidden: 32
  observation: sensing
  idle: true
  reward: fair
  discount: 0.5
  temperature: 0.02
  environments: 1
  rollout_slots: 100
meta:
  method: joint
  inner_steps: 0
  outer_lr: 0.01
  final_lr_share: 0.03
  target_blend: 0.1
adapt: {steps: 0, batch_size: 8, replay_size: 500, lr: 0.001}
