"""Estimates, checks, contrasts and item explanations from a finished fit."""
