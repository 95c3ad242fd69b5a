"""Runs as a service: run folders, the cluster connection, tracking, sweeps and jobs.

Import the module you need: most of them load Ray or MLflow, which takes seconds.
"""
