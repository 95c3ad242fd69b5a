# The paper's density on a hundred times its area.
pairs: 10000
area_m: [30000, 15000]
sinr_threshold_db: 15
slots: 100
