# Origins: [paper] Hu et al. (2024); [code] its authors' public simulator; [ours] chosen here.
# Every other scenario, a user's file too, starts from these values.
pairs: 100  # [paper]
channels: 80  # [paper]
jammers: 2  # [paper]
sinr_threshold_db: 48.16  # [code] 16 bit/s/Hz
slots: 2000  # [paper]
slot_s: 1.18  # [code]
transmit_s: 0.98  # [paper]
area_m: [3000, 1500]  # [code]
altitude_m: 80  # [code]
pair_range_m: 50  # [paper]
neighbour_range_m: 100  # [paper]
mobility:
  speed_memory: 0.8  # [ours]
  heading_memory: 0.8  # [ours]
  mean_speed_m_s: 15  # [ours]
  start_speed_m_s: [10, 20]  # [code]
  speed_noise_m_s: 2  # [ours]
  heading_noise_rad: 0.3  # [ours]
radio:
  power_dbm: 23  # [paper]
  power_levels_dbm: null  # [paper]
  noise_dbm: -114  # [paper]
  noise_figure_db: 9  # [code]
  antenna_gain_dbi: 3  # [code]
  bandwidth_hz: 1.5e6  # [paper]
  path_loss: log-distance  # [code]
  loss_at_1km_db: 103.8  # [code]
  loss_exponent: 2.09  # [code]
  carrier_hz: 2.4e9  # [ours]
  ground_loss: null  # [code]
  shadowing_db: 0  # [paper]
  shadowing_distance_m: 50  # [ours]
  leakage_db: []  # [paper]
  fading: rayleigh  # [code]
  rician_k_db: 10  # [ours]
  fading_correlation: 0  # [code]
  wanted_fading: true  # [code]
  switch_cost: 0  # [paper]
sensing:  # [paper] sensing is exact
  threshold_db: 6  # [ours] a jammer is heard 19 dB over the noise across the whole area
  missed_detection: 0
  false_alarm: 0
  energy_error_db: 0
  half_duplex: false
  scan_share: 1
  lost_announcements: 0
jammer:
  count: null
  behaviour: [markov]  # [paper]
  power_dbm: 23  # [paper]
  width: 1  # [paper]
  dwell_s: 2.28  # [code]
  speed_m_s: 0  # [paper]
  # The rest is [ours].
  leakage_db: null
  pulse_s: null
  silent_s: []
  grid: [10, 5, 3]
  ceiling_m: 160
  cells: null
  matrix: null
  successors: null
  steps: [4, -4, -8, 12, 16, -16]
  test_steps: [8, -12]
  delay_slots: 1
  reaction_s: 0.2
  detection_db: 6
  change_slot: null
rules:  # [ours] tuned on validation tasks
  stay_failures: 16
  quietest_failures: 2
  quietest_chance: 0.5
  quietest_flees: false
  listen_free_db: 14
  listen_chance: 0.1
  listen_hold: 1000
  bandit_memory: 0.8
  bandit_prior: 0.2
  bandit_prior_slots: 1
  bandit_flees: false
  forecast_risk: 3.0
  forecast_stay: 0.1
  forecast_chance: 0.3
  forecast_in_step: false
  power_margin_db: null
