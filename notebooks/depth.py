# %% [markdown]
# (ch-depth)=
# # Tables 9 to 14: do more layers help?

# %% tags=["parameters"]
eta = 0.05  # the step η
depths = "10,15,20,25"  # the depths L at which to score one network
models = "redunet,multi-redunet,multi-redunet-lastnorm,input"  # the forest is "redunet-rf"
eps2 = 0.1  # the squared distortion ε²
lam = 500.0  # the sharpness λ of the membership
seeds = 1  # how many random splits
datasets = "khan_srbct"  # names or paths, or "paper" for its six
heads = "released"  # the classifiers of the paper's released code, or of its "text"
dtype = "float64"  # or "float32", which is twice as fast
device = "cpu"  # or "cuda", or "auto"
csv = ""  # a file to write one row for each result to
cache = ""  # a folder that keeps finished work, so that a stopped run resumes
n_jobs = 1  # how many processes

# %% tags=["hide-input"]
from orthoclass.experiments import parameters, stored
from orthoclass.experiments.sweep import Grid, sweep

given = parameters.collect(
    globals(), "eta depths models eps2 lam seeds datasets heads dtype device csv cache n_jobs"
)

# %%
names, layers = tuple(parameters.items("models", models)), parameters.numbers("depths", depths, int)
grid = Grid(names, (eta,), layers, seeds, eps2, lam, (heads,), dtype, device)
data, missing = parameters.load_all(datasets)
results = sweep(data, grid, cache=cache, n_jobs=n_jobs)
if csv:
    stored.write_run(csv, results, stored.command("depth", given), data)
