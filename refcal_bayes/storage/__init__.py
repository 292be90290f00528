"""`posterior.nc`: what a fit stores, under which names, and how it is read back."""
