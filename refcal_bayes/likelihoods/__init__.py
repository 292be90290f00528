"""The likelihoods. Each has one home, and the rest of the package sees it only through `interface.Likelihood`."""
