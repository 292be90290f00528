"""What the figures and their files are called. This needs no matplotlib."""

CAPTIONS = {
    "prompts": "The distribution over prompts. Observed values scatter more widely, since they include sampling noise.",
    "forest": "Each condition's effect, in order and marked by its reading.",
    "accuracy": "The level under each condition. Rows share items, so their differences are surer than they look.",
    "beyond_format": "The main estimate for each model. To test a difference between two, use the compare command.",
    "decomposition": "Each rate as a staircase: the background first, then what the perturbation adds.",
    "masking": "Flips one way are offset by flips the other way. The net change is what is left.",
    "heatmap": "The estimate for each model and benchmark, with its 95% interval.",
    "dose_response": "Each track's trajectory over its doses, starting from the background.",
    "flip_predictors": "Features of the edits that go with a flip. This is association, and not cause.",
    "agreement": "The posterior against the bootstrap. Pooling draws widths below the diagonal.",
    "predictive": "Counts in studies that the fitted model replicates, against the real ones.",
    "ranks": "Rank plots of the estimates that mixed worst. Chains that agree stay near zero.",
}
BY_LEVEL = ("prompts", "forest", "accuracy", "beyond_format", "decomposition", "masking", "dose_response")
OF_ANY_MEASURE = ("forest", "beyond_format", "heatmap")
FORMATS = ("png", "pdf", "svg")
