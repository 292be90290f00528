"""Questions put to a finished fit: contrasts, single items and the gate."""
