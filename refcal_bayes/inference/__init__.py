"""The model and its sampler. Only `pymc_model` and `sampling` import PyMC."""
