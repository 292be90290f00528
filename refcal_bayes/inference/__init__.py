"""The model and its sampler. Only `pymc_model` and `ops` import PyMC and PyTensor."""
