description: The localization paper's agent, learning each new category from random weights
extends: voc-maml
iterations: 0  # nothing carries over from the training categories
meta: {method: none}
