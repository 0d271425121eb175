# %% [markdown]
# (ch-removal)=
# # Removing a class

# %% tags=["parameters"]
embeddings = "fashion_opl"  # names or .npz files, with commas
methods = "projection,icr"  # also leace, which needs the extra of that name
n_classes = 10  # how many classes to remove in turn, evenly spaced among the labels
csv = ""  # a file to write a row for each embedding, class and method to
cache = ""  # a folder that keeps finished embeddings, so that a stopped run resumes

# %% tags=["hide-input"]
from orthoclass.experiments import parameters, stored
from orthoclass.experiments.rectification.embeddings import load_embeddings, measure_each
from orthoclass.experiments.rectification.removal import removal

given = parameters.collect(globals(), "embeddings methods n_classes csv cache")
chosen = parameters.items("methods", methods)

# %%
loaded = load_embeddings(embeddings)
live = measure_each(loaded, removal, cache, methods=chosen, n_classes=n_classes)
if csv:
    stored.write_run(csv, live, stored.command("removal", given), [e.data for e in loaded])
