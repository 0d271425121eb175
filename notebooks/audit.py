# %% [markdown]
# (ch-audit)=
# # An audit: what reproduces, and why
#
# ## Parameters

# %% tags=["parameters"]
datasets = "khan_srbct"  # names or paths
models = "input,redunet,multi-redunet,redunet-balanced"
steps = "0.1,0.3,1,2,3,5,10,30"  # values of ηα, or "none"
etas = "none"  # values of η itself, or "none"
measures = "released"  # any of released, text (two sets of heads), geometry, membership
splits = "random"  # any of random, grouped, ordered, 70/30, ordered-70/30
seeds = 3  # how many splits of each kind
n_layers = 5  # the depth L
dtypes = "float64"  # float64, float32 or both
csv = ""  # a file to write one row for each network to

# %% tags=["hide-input"]
from orthoclass.experiments import parameters, stored
from orthoclass.experiments.audit import Plan, audit

given = parameters.collect(
    globals(), "datasets models steps etas measures splits seeds n_layers dtypes csv"
)
plan = Plan(
    models=tuple(parameters.items("models", models)),
    steps=() if steps == "none" else parameters.numbers("steps", steps),
    etas=() if etas == "none" else parameters.numbers("etas", etas),
    measures=tuple(parameters.items("measures", measures)),
    splits=tuple(parameters.items("splits", splits)),
    seeds=seeds,
    dtypes=tuple(parameters.items("dtypes", dtypes)),
    n_layers=n_layers,
)
data, missing = parameters.load_all(datasets)
results = audit(data, plan)
if csv:
    stored.write_run(csv, results, stored.command("audit", given), data)
