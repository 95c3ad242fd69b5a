# How many initialisations should the pool hold, and when should they part? One is plain MAML.
# rayjam sweep tune_configs/voc-pool.yaml data=VOCdevkit
config:
  extends: voc-pool
  workers: 0
  episodes: 2
  categories: {validation: [bird, horse, motorbike, bus, sofa]}
space:
  meta.pool_size: {grid: [1, 3, 10]}
  meta.pool_warmup: {grid: [0.4, 0.8]}
search: grid
seeds: 3
