"""From free-text responses to scores."""
