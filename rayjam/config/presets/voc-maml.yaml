description: The localization paper's agent on a grid of VGG-16 features, from one MAML initialisation
# Origins: [paper] Yan and Jiang; [standard] Caicedo and Lazebnik (2015); [ours] chosen by training on nine of
# the training categories and scoring on the other five.
problem: localization
workers: 2
iterations: 1000  # [ours]
episodes: 5
backbone: {name: timm/vgg16.tv_in1k, size: 224}  # [paper]
agent:
  view: grid  # [ours] `crop` is the paper's, and `pooled` is that from one map an image
  samples: 7
  grid_channels: 8
  context: 0.2
  hidden: [128, 128]
search:
  step: 0.2  # [standard]
  history: 10  # [standard]
  max_steps: 40  # [paper]
  stop_iou: 0.6  # [paper]
  stop_reward: 3  # [standard]
  refine_timeouts: true  # [ours]
learning:  # [ours]
  all_actions: true
  gamma: 0
  epsilon: 0.3
  guided: 0.5
  regression_iou: 0.3  # the paper has 0.6
  images: 10
  searches: 80
  steps: 2
  partway_starts: 0.9
meta:  # [ours], but for the method
  method: maml
  tasks_per_iteration: 2
  inner_steps: 1  # training for two or three ends no higher
  inner_weights: [projection.*]
  inner_lr: 0.3  # `joint` does best with 0.03, and an outer_lr of 0.00025
  learn_inner_lr: true
  outer_lr: 0.0005
  final_lr_share: 0.05
  target_blend: 0.1
  online_steps: 100
adapt:  # [ours]
  steps: 1  # any further steps are Adam's, on all weights
  lr: 0.001
  batch_size: 160  # as many as an inner step has
  replay_size: 5000
  target_blend: 0.02
