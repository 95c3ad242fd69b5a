"""Vector tricks, kept apart from the equations that use them."""
