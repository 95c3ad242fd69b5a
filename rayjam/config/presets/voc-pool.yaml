description: The localization paper's method, with a pool of up to ten MAML initialisations
extends: voc-maml
meta:
  pool_size: 10  # [paper]
  pool_spacing: 0.6  # [ours] examples lie about 0.3 from their own category, and 0.75 from the next
  pool_warmup: 0.5  # [ours]
  pool_weights: [projection.*]  # [ours] a whole network of its own overfits an entry's one or two categories
  pool_blend: 1  # [ours] with less, `rayjam adapt` would keep only part of the one inner step
