"""From benchmark items to prompts under every condition."""
