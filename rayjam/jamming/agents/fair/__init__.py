"""`uav-fair`: a radio's memory and forecast, a network that picks among a few options, and its training."""
