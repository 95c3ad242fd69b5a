# Does meta-learning help? Each method beside the `joint` control, over three seeds.
config: {extends: mmfq, iterations: 400}
space:
  meta.method: {grid: [maml, first-order, joint]}
search: grid
seeds: 3
