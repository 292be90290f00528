"""From the logs of evaluation harnesses to an outcomes table. Each harness has one reader."""
