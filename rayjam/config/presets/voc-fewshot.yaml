description: "Recommended for localization: a meta-learnt ridge solver on DINOv2-small, with a box search"
# Chosen by training on nine of the training categories and scoring on the other five.
problem: localization
workers: 2
iterations: 900
episodes: 5
backbone: {name: facebook/dinov2-small, size: 308, layers: [8, 12]}
agent: {view: heat}
search: {starts: 4, reward: gain, step: 0.15, max_steps: 20, refine_timeouts: true}
learning:
  gamma: 0.3
  epsilon: 0.7
  guided: 0.3
  regression_iou: 0.4
  images: 5
  empty_images: 1
  searches: 72
  steps: 2
  near_starts: 0.5
  shots: [1, 1, 2, 3, 5, 10]
meta:
  method: maml  # through the ridge solve, which takes the place of inner gradient steps
  inner_steps: 0
  tasks_per_iteration: 2
  outer_lr: 0.005
  final_lr_share: 0.02
  target_blend: 0.05
adapt: {steps: 0}
