# A field trial: 24 drones with half-duplex radios at 2.4 GHz, against a sweeping and a reactive jammer.
# Origins: [15.4] IEEE 802.15.4 at 2.4 GHz; [law] European limits; [measured] Ali et al.'s scans of one
# jammer; [ours] chosen here. Noise and the memory of motion follow from the bandwidth and the slot.
pairs: 12  # [ours]
channels: 16  # [15.4]
sinr_threshold_db: 8  # [ours] QPSK with a light code
slots: 2000  # [ours] 20 s
slot_s: 0.01  # [15.4] a time-slotted hopping (TSCH) slot
transmit_s: 0.009  # [ours] which leaves 1 ms for sensing
area_m: [600, 400]  # [ours] within a pilot's sight
altitude_m: [30, 120]  # [law] 120 m is the ceiling of the open category
pair_range_m: 150  # [ours]
neighbour_range_m: 250  # [ours]
mobility:  # [ours] a small multirotor
  mean_speed_m_s: 8
  start_speed_m_s: [4, 12]
radio:
  power_dbm: 18  # [law] 20 dBm EIRP with this antenna
  antenna_gain_dbi: 2  # [ours] a dipole
  noise_figure_db: 7  # [ours]
  bandwidth_hz: 5e6  # [15.4] its channel spacing
  carrier_hz: 2.44e9  # [ours] the band is 2400 to 2480 MHz
  path_loss: free-space  # [ours] drones see each other
  fading: rician  # [ours] K = 10 dB; at 8 m/s it is uncorrelated from one slot to the next
  ground_loss: rma-av  # [ours] open country, by 3GPP TR 36.777
  shadowing_db: 2  # [ours] the airframe
  shadowing_distance_m: 20  # [ours]
  leakage_db: [30, 45]  # [ours]
  switch_cost: 0.02  # [15.4] about its turnaround time of 192 µs
sensing:  # [ours]
  threshold_db: 10
  missed_detection: 0.05
  false_alarm: 0.01
  energy_error_db: 2
  half_duplex: true
  scan_share: 0.5  # eight channels in the quiet millisecond
jammer:
  - behaviour: sweep
    count: 1
    power_dbm: 30  # [ours] 1 W on each channel
    width: 2  # [ours]
    dwell_s: 0.05  # [ours]
    steps: [1, -1, 2, -3, 7]  # [ours]
    test_steps: [3, -5]
    leakage_db: [18, 38]  # [measured]
  - behaviour: reactive
    count: 1
    power_dbm: 30  # [ours]
    detection_db: 10  # [ours] as sensitive as the drones
    reaction_s: 0.001  # [ours]
    dwell_s: 0.007  # [ours] it falls silent before the slot ends, to listen, so no flag shows it
    leakage_db: [18, 38]  # [measured]
rules:  # [ours] tuned on validation tasks
  stay_failures: 2
  quietest_failures: 1
  quietest_chance: 0.1
  quietest_flees: false
  listen_free_db: 20
  listen_chance: 1.0
  listen_hold: 300
  bandit_memory: 0.5
  bandit_prior: 0.2
  bandit_prior_slots: 0.3
  bandit_flees: false
  forecast_risk: 0.3
  forecast_stay: 0.1
  forecast_chance: 1.0
  forecast_in_step: false
