# %% [markdown]
# (ch-dimension)=
# # Tables 1 and 2: does a wider embedding help?

# %% tags=["parameters"]
features = "fashion_mnist_6k"  # the name or the .npz file of frozen features
losses = "opl,cider"  # any of opl, cider, mcr2, and none for the cross-entropy alone
form = "authors"  # the losses as in their authors' code, or as in the "paper"
sizes = "4,16,64"  # the values of d
seeds = 1  # how many heads of each kind
hidden = 64  # the size of the hidden layer, a multiple of 8
epochs = 3
batch_size = 128
learning_rate = 0.005  # at its peak
momentum = 0.95  # of CIDER's prototypes
precision = "auto"  # "float32", "bfloat16" or "float16"; "auto" is mixed on CUDA only
device = "cpu"  # or "cuda", or "auto"
folder = ""  # a folder to write the embeddings of the largest d to
csv = ""  # a file to write two rows for each head to
cosines_csv = ""  # a file for the cosines between the class means, at the least and the largest d
cache = ""  # a folder that keeps finished heads, so that a stopped run resumes

# %% tags=["hide-input"]

from orthoclass.experiments import parameters, stored
from orthoclass.experiments.recipe import Recipe
from orthoclass.experiments.rectification.dimension import heads, recipes
from orthoclass.experiments.rectification.embeddings import load_embedding

given = parameters.collect(
    globals(),
    "features losses form sizes seeds hidden epochs batch_size learning_rate momentum precision "
    "device folder csv cosines_csv cache",
)
if cosines_csv:
    stored.check_destination(cosines_csv, "cosines_csv")
common = Recipe(
    form=form,
    epochs=epochs,
    batch_size=batch_size,
    learning_rate=learning_rate,
    momentum=momentum,
    precision=precision,
)
grid = recipes(
    common,
    parameters.items("losses", losses),
    parameters.numbers("sizes", sizes, int),
    seeds,
    hidden,
)

# %%
frozen = load_embedding(features)
live, live_cosines = heads(frozen, grid, device, folder, cache)
for path, rows in [(csv, live), (cosines_csv, live_cosines)]:
    if path:
        stored.write_run(path, rows, stored.command("dimension", given), [frozen.data])
