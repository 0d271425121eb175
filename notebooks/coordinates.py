# %% [markdown]
# (ch-coordinates)=
# # Reading the coordinates

# %% tags=["parameters"]
embedding = "fashion_opl"  # the name or the .npz file of the features
classes = "Shirt,Ankle boot"  # show the first test image of each of these classes
pair = ""  # two classes: also show that image of the first which is most like the second
network = "fashion_opl"  # what made the features: a checkpoint, or "none" for no spliced images
dataset = "fashion_mnist_6k"  # the images that it embedded
n_pairs = 500  # how many pairs of test images to draw and splice
csv = ""  # a file to write the scores to

# %% tags=["hide-input"]

from orthoclass.experiments import parameters, stored
from orthoclass.experiments.rectification import coordinates
from orthoclass.experiments.rectification.embeddings import load_embedding

given = parameters.collect(globals(), "embedding classes pair network dataset n_pairs csv")

# %%
chosen = load_embedding(embedding)
live = coordinates.measure(
    chosen,
    parameters.items("classes", classes),
    parameters.items("pair", pair) if pair else [],
    network,
    dataset,
    n_pairs,
)
if csv:
    stored.write_run(csv, live, stored.command("coordinates", given), [chosen.data])
