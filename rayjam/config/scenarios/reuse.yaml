# At 30 dB distant pairs can share a channel.
sinr_threshold_db: 30
rules:
  stay_failures: 3
  quietest_failures: 2
  quietest_chance: 0.5
  quietest_flees: false
  listen_free_db: 26
  listen_chance: 0.3
  listen_hold: 100
  bandit_memory: 0.95
  bandit_prior: 0.5
  bandit_prior_slots: 0.3
  bandit_flees: false
  forecast_risk: 3.0
  forecast_stay: 0.02
  forecast_chance: 0.3
  forecast_in_step: true
