description: The localization paper's agent on GAP-VGG16, from one MAML initialisation
# Origins: [paper] Yan and Jiang; [standard] Caicedo and Lazebnik (2015); [ours] chosen here.
problem: localization
workers: 2
iterations: 400  # [ours]
episodes: 5
max_images: 100  # [ours] a run this short would see few more
backbone: {name: timm/vgg16.tv_in1k, size: 224}  # [paper]
agent:
  view: pooled  # [ours] `crop` is the paper's, and over a thousand times slower
  context: 0.083  # [standard] 16 pixels of a 224-pixel crop
  hidden: [128, 128]  # [ours]
search:
  step: 0.2  # [standard]
  history: 10  # [standard]
  max_steps: 40  # [paper]
  stop_iou: 0.6  # [paper]
  stop_reward: 3  # [standard]
learning:
  gamma: 0.3  # [ours]
  epsilon: 0.5  # [ours]
  guided: 0.8  # [ours]
  regression_iou: 0.6  # [paper]
  images: 10
  searches: 16
  steps: 12
meta:
  method: maml  # [paper]
  tasks_per_iteration: 2  # [ours]
  inner_lr: 0.05  # [ours]
  outer_lr: 0.005  # [ours]
  final_lr_share: 0.1
  target_blend: 0.1
  online_steps: 500
adapt:
  steps: 500  # [paper] where its fastest method has converged
  lr: 0.0005  # [ours]
  batch_size: 32
  replay_size: 5000
  target_blend: 0.02
