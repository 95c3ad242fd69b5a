problem: examples.bandit:Bandit
iterations: 50
meta: {method: maml, inner_lr: 1.0, outer_lr: 0.02}
adapt: {steps: 20, lr: 0.05}
