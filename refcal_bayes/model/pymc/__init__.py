"""The model as a `pm.Model`. It is built from the terms and the kernels that the engine uses."""
