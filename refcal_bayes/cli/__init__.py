"""The commands: each parses, calls the API and prints. They import what they need only when they run."""
