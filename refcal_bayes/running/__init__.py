"""From items to outcomes, by calling a model."""
