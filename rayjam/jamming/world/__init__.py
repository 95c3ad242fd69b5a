"""The simulated radio world: motion, channels, emitters, SINR and sensing."""
