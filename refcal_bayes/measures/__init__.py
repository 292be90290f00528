"""Each measure, defined once for observed data, bootstrap resamples and posterior draws."""
