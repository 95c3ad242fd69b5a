description: The UAV paper's meta mean-field Q-learning, with one network per pair
# Origins: [paper] Hu et al. (2024); [code] its authors' public simulator; [ours] chosen here.
problem: jamming
scenario: paper
workers: 2
iterations: 400  # [ours] Eq. 23 needs many short outer steps, not the paper's 200 whole episodes
tasks: {train: 30, test: 30}  # [paper]
agent:
  network: per-pair  # [code]
  hidden: 50  # [code]
  discount: 0.95  # [paper]
  temperature: 0.05  # [ours]
  environments: 8  # [code] 8 environments × 4 slots make its batch of 32
  rollout_slots: 4
meta:
  method: maml  # [paper]
  tasks_per_iteration: 2  # [ours]
  inner_lr: 0.01  # [paper]
  outer_lr: 0.003  # [ours] the paper has 0.01, for plain gradient descent
  target_blend: 0.01  # [code]
adapt:
  steps: 200  # [ours]
  lr: 0.0003  # [ours]
  batch_size: 32  # [code]
  replay_size: 200  # [ours] the others keep learning, so older experience misleads
  target_blend: 0.01  # [code]
