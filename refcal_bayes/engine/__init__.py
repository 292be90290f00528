"""Samples a hierarchical linear model with compiled likelihoods, quickly. It knows nothing of prompts or items."""
