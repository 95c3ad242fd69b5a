description: The localization paper's agent, learning each new category from random weights
extends: voc-maml
iterations: 0  # nothing carries over from the training categories
meta: {method: none}
learning: {searches: 160}  # a new batch for each update, as for an inner step
adapt: {steps: 100, lr: 0.005}  # it gains nothing after 100
