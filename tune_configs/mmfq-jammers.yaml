# A sweep over tasks: where the two jammers stand while the policy is scored. Training never uses those cells.
config: {extends: mmfq, iterations: 400, tasks: {validation: 2}}
space:
  scenario.jammer.cells:
    grid:
      - [0, 12] # on the ground, along one short edge
      - [67, 82] # mid-map, at the pairs' height
      - [2, 149] # high up, in opposite corners
search: grid
seeds: 2
