# %% [markdown]
# (ch-detection)=
# # Table 5: finding outliers

# %% tags=["parameters"]
embeddings = "fashion_opl,fashion_cider"  # names or .npz files that hold outliers, with commas
rounds = "1,5"  # the rounds of ICR after which to measure
k = None  # which neighbour; None is 100 for up to ten classes, and else 300
limit = 500  # the most rows from the test set, and from each set of outliers
csv = ""  # a file to write a row for each embedding, stage, score and set of outliers to
cache = ""  # a folder that keeps finished embeddings, so that a stopped run resumes

# %% tags=["hide-input"]
from orthoclass.experiments import parameters, stored
from orthoclass.experiments.rectification.detection import detection
from orthoclass.experiments.rectification.embeddings import load_embeddings, measure_each

given = parameters.collect(globals(), "embeddings rounds k limit csv cache")
counts = parameters.numbers("rounds", rounds, int)

# %%
loaded = load_embeddings(embeddings)
live = measure_each(loaded, detection, cache, rounds=counts, k=k, limit=limit)
if csv:
    stored.write_run(csv, live, stored.command("detection", given), [e.data for e in loaded])
