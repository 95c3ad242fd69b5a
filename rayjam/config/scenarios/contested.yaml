# Jammers cover a third of the band, so their next hop is worth learning.
extends: reuse
pairs: 40
jammers: 8
jammer:
  behaviour: [sweep, markov, follower]
  width: 4
  successors: [0.8, 0.2]
rules:
  stay_failures: 5
  quietest_failures: 3
  quietest_chance: 0.5
  quietest_flees: false
  listen_free_db: 1
  listen_chance: 0.05
  listen_hold: 1000
  bandit_memory: 0.998
  bandit_prior: 0.7
  bandit_prior_slots: 4
  bandit_flees: true
  forecast_risk: 1.0
  forecast_stay: 0.3
  forecast_chance: 1.0
  forecast_in_step: true
