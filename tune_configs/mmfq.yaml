# MMFQ's step sizes and temperature: Optuna picks the points, and ASHA stops the weak ones early.
config: {extends: mmfq, iterations: 400, tasks: {validation: 2}}
space:
  meta.outer_lr: {loguniform: [3e-4, 2e-2]}
  meta.inner_lr: {loguniform: [1e-3, 5e-2]}
  agent.temperature: {choice: [0.02, 0.05, 0.1]}
search: optuna
samples: 12
scheduler: asha
time_budget_seconds: 900
