# %% [markdown]
# (ch-rectified)=
# # Tables 3 and 4: what rectification does to real embeddings

# %% tags=["parameters"]
embeddings = "fashion_opl,fashion_cider"  # names or .npz files, with commas
n_iter = 5  # the rounds of ICR
C = 1.0  # the inverse of the logistic regression's penalty
csv = ""  # a file to write two rows for each embedding and stage to
cache = ""  # a folder that keeps finished embeddings, so that a stopped run resumes

# %% tags=["hide-input"]
from orthoclass.experiments import parameters, stored
from orthoclass.experiments.rectification.embeddings import load_embeddings, measure_each
from orthoclass.experiments.rectification.stages import rectified

given = parameters.collect(globals(), "embeddings n_iter C csv cache")

# %%
loaded = load_embeddings(embeddings)
live = measure_each(loaded, rectified, cache, n_iter=n_iter, C=C)
if csv:
    stored.write_run(csv, live, stored.command("rectified", given), [e.data for e in loaded])
