# The few-shot agent's step size and rewards, ranked on five training categories that each trial leaves out.
# rayjam sweep tune_configs/voc-fewshot.yaml data=VOCdevkit
config:
  extends: voc-fewshot
  workers: 0
  iterations: 600
  episodes: 2
  categories: {validation: [bird, horse, motorbike, bus, pottedplant]}
space:
  meta.outer_lr: {loguniform: [1e-3, 1e-2]}
  search.move_cost: {uniform: [0.05, 0.5]}
  learning.gamma: {choice: [0.1, 0.3, 0.5]}
search: optuna
samples: 12
scheduler: asha
