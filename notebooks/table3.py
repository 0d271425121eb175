# %% [markdown]
# (ch-table3)=
# # Table 3: does splitting by class help?
#
# ReduNet is a network whose layers are computed, not learnt: each is one step of gradient ascent on
# an objective that is largest when the classes are orthogonal. Multi-ReduNet
# {cite:p}`li_multiredunet` trains each class on its own, and its Table 3 reports large gains in
# accuracy on data with fewer samples than features. This chapter makes that table again, and adds
# two rows that the paper lacks.
#
# **Aims.** To run the table, on the bundled data or your own; to read it; and to see which single
# number tells you beforehand whether ReduNet will collapse.
#
# **Prerequisites.** None: {ref}`ch-redunet` and {ref}`ch-multi-redunet` derive the models.
# **Time.** Ten minutes to read, and under two to run.
#
# ## Parameters
#
# ```bash
# papermill notebooks/table3.ipynb out.ipynb -p eta 0.1
# papermill notebooks/table3.ipynb out.ipynb -p datasets paper -p seeds 3 -p csv table3.csv
# papermill notebooks/table3.ipynb out.ipynb -p datasets khan_srbct,mine.npz
# ```
#
# {doc}`../book/datasets` lists the names and the format of a file. {doc}`../book/running` describes
# the CSV file, the cache and clusters.

# %% tags=["parameters"]
eta = 0.05  # the step η; the paper tries 0.01, 0.05, 0.1 and 0.5
n_layers = 5  # the depth L
eps2 = 0.1  # the squared distortion ε²
lam = 500.0  # the sharpness λ of the membership
seeds = 2  # how many random splits
datasets = "fashion_mnist_6k,mnist_5k,khan_srbct"  # names or paths, or "paper" for its six
heads = "released"  # the classifiers of the paper's released code, or of its "text"
dtype = "float64"  # or "float32", which is twice as fast
device = "cpu"  # or "cuda", or "auto"
csv = ""  # a file to write one row for each result to
cache = ""  # a folder that keeps finished work, so that a stopped run resumes
n_jobs = 1  # how many processes
scheduler = ""  # the address of a Dask scheduler, to run on a cluster

# %% tags=["hide-input"]
from orthoclass.experiments import parameters, plots, stored
from orthoclass.experiments.accuracy_report import accuracy_plot, show_tables
from orthoclass.experiments.published import paper_accuracy
from orthoclass.experiments.sweep import Grid, sweep

given = parameters.collect(
    globals(), "eta n_layers eps2 lam seeds datasets heads dtype device csv cache n_jobs scheduler"
)

# %% [markdown]
# ## The run

# %%
models = ("redunet", "multi-redunet", "multi-redunet-lastnorm", "input", "redunet-defaults")
grid = Grid(models, (eta,), (n_layers,), seeds, eps2, lam, (heads,), dtype, device)
data, missing = parameters.load_all(datasets)
results = sweep(data, grid, cache=cache, n_jobs=n_jobs, scheduler=scheduler)
if csv:
    rows = results.assign(seeds=seeds, datasets=",".join(parameters.items("datasets", datasets)))
    stored.write_run(csv, rows, stored.command("table3", given), data)

# %% tags=["hide-input"]
paper = paper_accuracy(eta, n_layers)
show_tables(results, paper, missing)

# %% tags=["hide-input"]
plots.show(accuracy_plot(results, paper), caption="Accuracy.", alt="Accuracy of each model.")
