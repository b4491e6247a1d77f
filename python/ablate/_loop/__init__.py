"""For a training loop of your own."""
