"""The code in a reply, and its tests in a sandbox."""
