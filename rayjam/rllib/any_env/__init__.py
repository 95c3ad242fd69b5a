"""`problem: rllib`: a task family made from any environment with discrete actions."""
