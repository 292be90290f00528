"""Simulated studies with known true rates, from mechanisms unlike the fitted model."""
