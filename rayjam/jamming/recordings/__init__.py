"""Readers of users' spectrum captures and flight logs."""
