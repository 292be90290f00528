"""The hierarchical model: its terms and priors, joined to the likelihoods. The engine and PyMC both sample it."""
