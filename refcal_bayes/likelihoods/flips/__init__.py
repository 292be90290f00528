"""Flips of right or wrong answers, given a latent fragility of each model-item pair."""
