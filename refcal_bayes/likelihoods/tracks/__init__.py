"""The steps of tracks, as two-state Markov chains."""
