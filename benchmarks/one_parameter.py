"""The least that a PyMC user can run: one parameter, sampled by nutpie."""

import pymc as pm

with pm.Model():
    pm.Binomial("correct", n=100, logit_p=pm.Normal("ability"), observed=70)
    print(pm.sample(nuts_sampler="nutpie", progressbar=False, random_seed=1).posterior["ability"].mean())
