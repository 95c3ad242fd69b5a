# How many initialisations should the pool hold? One is plain MAML.
# rayjam sweep tune_configs/voc-pool.yaml data=VOCdevkit
config:
  extends: voc-pool
  workers: 0
  episodes: 2
  categories: {validation: [bird, horse, motorbike, bus, train]}
space:
  meta.pool_size: {grid: [1, 3, 10]}
search: grid
seeds: 3
