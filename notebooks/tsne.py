# %% [markdown]
# (ch-tsne)=
# # Figure 2: what do the features look like?

# %% tags=["parameters"]
eta = 0.5  # the step η of the paper's figure
n_layers = 5  # the depth L
models = "input,redunet,multi-redunet,multi-redunet-lastnorm"  # the forest is "redunet-rf"
eps2 = 0.1  # the squared distortion ε²
lam = 500.0  # the sharpness λ of the membership
seeds = 1  # how many random splits; the first is drawn
datasets = "digits"  # names or paths, or "paper" for the four of its figure
dtype = "float64"  # or "float32", which is twice as fast
device = "cpu"  # or "cuda", or "auto"
csv = ""  # a file to write the numbers and the points to

# %% tags=["hide-input"]
from orthoclass.experiments import parameters, stored
from orthoclass.experiments.embedding import embeddings
from orthoclass.experiments.sweep import Grid

given = parameters.collect(
    globals(), "eta n_layers models eps2 lam seeds datasets dtype device csv"
)

# %%
names = tuple(parameters.items("models", models))
grid = Grid(names, (eta,), (n_layers,), seeds, eps2, lam, dtype=dtype, device=device)
data, missing = parameters.load_all(datasets, ("reuters21578", "mnist", "fashion_mnist", "swarm"))
results = embeddings(data, grid)
if csv:
    stored.write_run(csv, results, stored.command("tsne", given), data)
