# %% [markdown]
# (ch-baselines)=
# # Tables 1 and 4: the data, and the classical methods

# %% tags=["parameters"]
datasets = "khan_srbct,digits"  # names or paths, or "paper" for its six
seeds = 3  # how many random splits
methods = "pca-svm,pca-nsc,lda,lda-shrunk"
components = "0,1,K,20,100,all"  # how many principal components: the paper's are K and all
rounded = False  # whether to round enlarged images to whole grey levels
dtype = "float64"  # or "float32"
csv = ""  # a file to write one row for each result to

# %% tags=["hide-input"]
from orthoclass.experiments import parameters, stored
from orthoclass.experiments.baselines import baselines

given = parameters.collect(globals(), "datasets seeds methods components rounded dtype csv")

# %%
data, missing = parameters.load_all(datasets)
counts, names = parameters.items("components", components), parameters.items("methods", methods)
results = baselines(data, seeds, counts, names, dtype, rounded)
if csv:
    stored.write_run(csv, results, stored.command("baselines", given), data)
