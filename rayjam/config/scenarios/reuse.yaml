# At 30 dB distant pairs can share a channel.
sinr_threshold_db: 30
rules:
  stay_failures: 3
  listen_free_db: 26
  listen_chance: 0.3
  listen_hold: 100
  bandit_memory: 0.95
  bandit_prior: 0.5
  bandit_prior_slots: 0.3
