"""The learners: what they observe, their networks and rewards, and their export."""
