# At 30 dB distant pairs can share a channel.
sinr_threshold_db: 30
rules: {stay_failures: 3}
