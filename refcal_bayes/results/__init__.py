"""What the API hands back. Each table is worked out when it is first asked for."""
