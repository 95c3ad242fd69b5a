description: The localization paper's method, with a pool of ten MAML initialisations
extends: voc-maml
meta:
  pool_size: 10  # [paper]
  pool_spacing: 0.4  # [ours] farther than two draws of one category usually are
