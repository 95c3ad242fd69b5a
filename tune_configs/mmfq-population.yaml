# Population-based training: at each validation the worst trial clones the best and changes its values.
config: {extends: mmfq, iterations: 600, validations: 5, tasks: {validation: 2}}
space:
  meta.outer_lr: {loguniform: [3e-4, 2e-2]}
  agent.temperature: {uniform: [0.01, 0.2]}
samples: 4
scheduler: pbt
