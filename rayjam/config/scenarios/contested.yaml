# Jammers cover a third of the band, so their next hop is worth learning.
extends: reuse
pairs: 40
jammers: 8
jammer:
  behaviour: [sweep, markov, follower]
  width: 4
  successors: [0.8, 0.2]
