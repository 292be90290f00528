"""Changes of a score, from summaries of each cell."""
