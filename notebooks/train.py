# %% [markdown]
# (ch-train)=
# # Training an embedding
#
# Class rectification {cite:p}`anonymous_rectification` starts from the features of a trained
# network. This notebook makes them: it trains a ResNet-9 on images with one of the losses of
# {ref}`ch-losses`, and saves the features of every image. As it stands it trains a very narrow
# network for a few seconds, on the bundled Fashion-MNIST.
#
# **Aims.** To train an embedding of your own images, or of the paper's, and to know which parts of
# the recipe are the paper's and which are ours.
#
# **Prerequisites.** {ref}`ch-losses`. **Time.** Ten minutes to read.
#
# ## Parameters
#
# The command `orthoclass train` has the same parameters as options, and needs no Jupyter.
# {doc}`../book/datasets` lists the datasets and the sources of outliers.

# %% tags=["parameters"]
dataset = "fashion_mnist_6k"  # the name or the .npz file of uint8 images
loss = "opl"  # or "cider", "mcr2", or "none" for the cross-entropy alone
form = "authors"  # the loss as in its authors' code, or as in the "paper"
lam = 1.0  # the weight λ of that loss
momentum = None  # of CIDER's prototypes; None follows the form
width = 8  # the channels of the first convolution; the full network has 64
n_features = 64  # the size d of the embedding
head = "auto"  # "linear", "relu", "mlp" or "mlp_relu"; "auto" follows the loss
hidden = 0  # the units in the hidden layer of an "mlp" head; 0 for 8 × width
epochs = 2
head_epochs = 0  # further epochs of the head alone, on images that are not augmented
batch_size = 128
learning_rate = 0.01  # AdamW's, at its peak
muon_rate = 0.0  # Muon's, for the convolutions; 0 leaves them to AdamW
weight_decay = 0.05
shift = 0.125  # the largest random shift, as a share of the image's side
flip = True  # mirror each image in every other epoch; use False for digits and text
precision = "auto"  # "float32", "bfloat16" or "float16"; "auto" follows the hardware
seed = 0
device = "cpu"  # or "cuda", "auto" or "mps"
outliers = ""  # names, files or folders of more images to embed, with commas
layer = "embedding"  # the features to measure and save; or "pooled", the head's input
checkpoint = ""  # a file that keeps the run after each epoch, so that a stopped run resumes
npz = ""  # a file to write the features to
csv = ""  # a file to write one row for each epoch to

# %% tags=["hide-input"]
from dataclasses import fields

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from orthoclass import Rocchio, orthogonality
from orthoclass.experiments.notebook import parameters, plots, stored
from orthoclass.experiments.notebook.plane_plots import class_means
from orthoclass.experiments.rectification import report
from orthoclass.experiments.training.command import first_phase
from orthoclass.experiments.training.recipe import Recipe

settings = [field.name for field in fields(Recipe)]
given = parameters.collect(
    globals(), f"dataset {' '.join(settings)} device outliers layer checkpoint npz csv"
)
recipe = Recipe(**{name: given[name] for name in settings})

# %% [markdown]
# ## The recipe
#
# The paper names its network, its losses, the number of epochs and $d$. Everything else is our
# choice, and none of it was tuned on a test set.
#
# | `loss` | `form="paper"` | `form="authors"` | `head="auto"` |
# |---|---|---|---|
# | `opl` | cross-entropy and its equation 1 | cross-entropy and `OPLLoss()` | `relu` |
# | `cider` | cross-entropy and its equation 2 | `CIDERLoss` alone, as its authors set it | `mlp` |
# | `mcr2` | `MCR2Loss(0.5)` alone | the same | `mlp` |
#
# - **The network** has eight convolutions, and keeps the largest value of each last channel. The
#   head maps these to $d$ features: `linear` is one layer, and `mlp` puts a hidden layer before it.
#   `relu` and `mlp_relu` end those two with batch normalisation and a ReLU. A linear classifier
#   reads the features. Where the loss has no cross-entropy, it learns without changing them.
# - **CIDER.** The paper's form keeps moving averages in place of the class means. The authors'
#   form takes their CIFAR-10 settings for up to ten classes, and their CIFAR-100 settings for more.
#   They also train on two strongly augmented views of each image, in batches of 512, which we do
#   not. At their CIFAR-100 momentum of 0.5 a prototype is little more than its last two samples,
#   and our short runs learnt slowly. With many classes, try `-p momentum 0.95`.
# - **The optimiser** is AdamW. Its rate rises linearly over the first fifth of the run, and then
#   falls linearly to zero. With a `muon_rate`, the convolutions learn by Muon instead, which brings
#   the singular values of each update near 1, and suits short runs. The rates then rise over only
#   the first fiftieth.
# - **The head's epochs.** A short run leaves some training images far from their class means. So
#   `head_epochs` goes on with the head and the classifier alone, on the frozen convolutions and
#   with no augmentation. The loss is the same, and AdamW's rate rises and falls once more.
# - **Augmentation** shifts each image at random, and mirrors it in every other epoch.
# - **Precision.** `"auto"` is bfloat16 on CUDA (float16 on older cards), and on a CPU with the
#   bfloat16 instructions of AVX-512. Other CPUs train in float32, where the wide convolutions use
#   Winograd's method, with a quarter of the multiplications. The losses and the saved features are
#   computed in float32 or better.
#
# ## The run
#
# How good are the features, and are their class means orthogonal already? We train on the training
# images, embed both sets, and measure the features at unit length. A dataset with no test set of
# its own holds out a fifth of each class, and keeps each subject's images together.

# %% tags=["nbval-ignore-output"]
features, history = first_phase(**given)

Z, Z_test = normalize(features.X), normalize(features.X_held)
accuracy = Rocchio().fit(Z, features.y).score(Z_test, features.y_held)
cosine = orthogonality(Z, features.y)
print(f"Rocchio's test accuracy: {accuracy:.1%}; the training means' mean |cos|: {cosine:.3f}")

# %% tags=["checks"]
final = history.filter(regex="^(train|test)_").iloc[-1]  # what a stored run keeps
assert np.allclose([accuracy, cosine], final[["test_accuracy", "train_orthogonality"]])
if (dataset, recipe, layer) == ("fashion_mnist_6k", Recipe(), "embedding"):
    # Training magnifies rounding, so this run's figures differ from one machine to another.
    assert final["test_accuracy"] > 0.65
    assert final["train_orthogonality"] > 0.05

# %% tags=["hide-input"]
if recipe != Recipe():
    plots.show_table(final.to_frame("after training").round(4))

# %% tags=["hide-input"]
fig, (left, right) = plots.subplots(1, 2, figsize=(6.4, 3.0))
for term, line in [("cross_entropy", "o-"), ("penalty", "s--")]:
    left.plot(
        "epoch", term, line, data=history, color=plots.INK, ms=3, label=term.replace("_", "-")
    )
left.set(xlabel="epoch", ylabel="mean over the epoch")
left.locator_params(axis="x", integer=True)
left.legend()
V = normalize(class_means(Z, features.y))
picture = right.imshow(abs(V @ V.T), vmin=0, vmax=1)
right.set(xlabel="class", ylabel="class")
right.locator_params(integer=True)
fig.colorbar(picture, label="|cos|", shrink=0.8)
plots.show(
    fig,
    caption="Left: the cross-entropy and the chosen loss during training. Right: the cosines "
    "between the class means of the training set. Orthogonal means would leave only the diagonal.",
    alt="Two training curves, and a square heat map with a bright diagonal.",
)

# %% [markdown]
# ## The paper's networks
#
# The paper has four networks with $d = 1024$: on CIFAR-100 and on CIFAR-10
# {cite:p}`krizhevsky2009cifar`, each with OPL and with CIDER. It names ResNet-9 and 120 epochs for
# CIFAR-100, and we take both to hold for CIFAR-10. These commands download the images, train
# the networks, and resume if they were stopped:

# %% tags=["remove-input"]
for name in ("cifar100_opl", "cifar100_cider", "cifar10_opl", "cifar10_cider"):
    plots.say(f"```text\n{stored.read_run(f'train_{name}').provenance['command']}\n```")

# %% [markdown]
# They have the paper's images and $d$, and the usual ResNet-9. Their losses are the paper's
# equations 1 and 2, with $\lambda = 1$, and for CIDER with moving averages as the class means. Our
# main choices are these:
#
# - **The epochs.** We train the whole network for 8 to 14, and the paper for 120.
# - **The optimiser.** The convolutions learn by Muon, and the rest by AdamW. The paper does not
#   name its own.
# - **The head** has a hidden layer of 512 units, and 20 or 60 epochs of its own. The paper does not
#   describe its head. We chose those numbers in trials on CIFAR-10, with a narrower network and
#   5,000 training images held out, which we did not store. There, more such epochs made the
#   training classes more compact, and cost the softmax some accuracy. For CIDER on CIFAR-100 the
#   hidden layer has 2,048 units, which we chose by the compactness of training features alone.
#
# On a GPU, add `--device cuda`, and the paper's `--epochs 120` is within reach. **We have not run
# any training on a GPU.**

# %% tags=["remove-input"]
runs, provenance = stored.read_runs("train_")
runs["run"] = runs["dataset"].map(report.title) + ", " + runs["loss"].map(report.title)
last = runs.groupby("run", sort=False).last()
last["minutes"] = (runs.groupby("run")["seconds"].sum() / 60).round().astype(int)
COLUMNS = {
    "test_softmax_accuracy": "softmax_top1",
    "test_accuracy": "rocchio_top1",
    "train_orthogonality": "orthogonality",
    "train_compactness": "compactness",
}
last = last.rename(columns=COLUMNS)
full, narrow = (rows.reset_index() for _, rows in last.groupby(last["width"] < 64))
GEOMETRY = {"opl": 3, "cider": 1}  # our copy of Table 3 lacks CIDER
theirs = pd.concat(
    report.paper(row.dataset, row.loss, [GEOMETRY[row.loss], 2, 4, 7, 8, 9]).assign(run=row.run)
    for row in full.itertuples()
).query("d == 1024 and stage == 'before'")
table = report.by_measure(full, "run", list(COLUMNS.values()), theirs)
plots.show_table(
    table.assign(minutes=full["minutes"].to_numpy()),
    "The full ResNet-9s: test accuracy (%), and the training set's geometry [the paper's].",
)
gap = (
    full.set_index("run")[list(COLUMNS.values())]
    - theirs.groupby("run")[list(COLUMNS.values())].max()
)
ten, hundred = gap.filter(like="CIFAR-10,", axis=0), gap.loc["CIFAR-100, OPL"]
assert abs(ten[["softmax_top1", "rocchio_top1"]]).max(axis=None) < 0.01
assert -0.01 < gap["softmax_top1"]["CIFAR-100, CIDER"] < 0
assert abs(gap["orthogonality"]["CIFAR-10, CIDER"]) < 0.001 < gap["compactness"]["CIFAR-10, CIDER"]
assert abs(gap["compactness"]["CIFAR-10, OPL"]) < 0.001 < -gap["orthogonality"]["CIFAR-10, OPL"]
assert hundred["orthogonality"] < 0 < gap["orthogonality"]["CIFAR-100, CIDER"]
assert -0.01 < hundred["compactness"] < 0
their_cider = report.paper("cifar100", "cider", [1]).set_index("d")["compactness"][512]
assert last["compactness"]["CIFAR-100, CIDER"] < their_cider - 0.01
plots.say(
    "**Three of the four networks are within a point of the paper's accuracy. With OPL on "
    f"CIFAR-100 the softmax is {-100 * hundred['softmax_top1']:.1f} points short of it, and "
    f"Rocchio {-100 * hundred['rocchio_top1']:.1f}.** On CIFAR-100 our classes are wider than the "
    f"paper's. (For CIDER the paper has a compactness of {their_cider:.3f} at $d = 512$; our copy "
    "lacks the figure for 1024.) With CIDER on CIFAR-10 ours are tighter. Our means are nearer to "
    "orthogonal than the paper's with OPL, and further with CIDER on CIFAR-100. Each network has "
    "one seed. The minutes for CIDER on CIFAR-100 are in bfloat16 on two CPU cores. The others are "
    f"in float32 on one core, with a second for part of OPL's run on CIFAR-100.\n\n{provenance}"
)

# %% [markdown]
# Where does the accuracy on CIFAR-100 go? Here are the same networks before the head's own
# epochs, and CIDER's after three times as many.

# %% tags=["remove-input"]
bodies, provenance = stored.read_runs("body_")
phases = pd.concat([bodies, runs.query("dataset == 'cifar100'")])
phases = phases.dropna(subset="test_accuracy").rename(columns=COLUMNS)
phases = phases.sort_values(["loss", "head_epochs"], ascending=[False, True])
phases["run"] = phases["loss"].map(report.title) + phases["head_epochs"].map(
    ", {:.0f} epochs".format
)
plots.show_table(
    report.by_measure(phases, "run", list(COLUMNS.values())),
    "CIFAR-100, by the head's own epochs: test accuracy (%), and the training set's geometry.",
)
before, after = (row for _, row in phases.query("loss == 'opl'").iterrows())
lost = before["softmax_top1"] - after["softmax_top1"]
assert 0 < -hundred["softmax_top1"] - lost < 0.01
assert after["compactness"] - before["compactness"] > 0.05
cider = phases.query("loss == 'cider'")
longest, paper = cider.iloc[-1], theirs.query("run == 'CIFAR-100, CIDER'")
assert cider["compactness"].is_monotonic_increasing
assert cider["softmax_top1"].is_monotonic_decreasing
assert abs(longest["compactness"] - their_cider) < 0.002
assert abs(longest["orthogonality"] - paper["orthogonality"].max()) < 0.002
plots.say(
    "**Most of the softmax's gap is the price of compact classes.** Before those epochs OPL is "
    "within a point of the paper's accuracy, but its classes are far wider. The head then fits the "
    f"training images closely, and loses {100 * lost:.1f} points on new ones. CIDER makes the same "
    "trade: its longest run has about the paper's geometry, and is "
    f"{100 * (paper['softmax_top1'].max() - longest['softmax_top1']):.1f} points short of its "
    "accuracy. The paper has both at once, after 120 epochs; our short recipe has one or the "
    "other. The other chapters use the networks of the first table, whose epochs we had fixed "
    f"beforehand.\n\n{provenance}"
)

# %% [markdown]
# The bundled embeddings of Fashion-MNIST come from two narrow networks, trained with AdamW.

# %% tags=["remove-input"]
sizes = narrow.set_index("run")[["width", "n_features", "epochs"]]
table = report.by_measure(narrow, "run", list(COLUMNS.values())[1:])
plots.show_table(sizes.rename(columns={"n_features": "d"}).join(table).rename_axis(None))

# %% [markdown]
# ## The files
#
# `-p checkpoint FILE`
# : Written after each epoch, and replaced only by a whole file. After a kill, the same command goes
#   on from the last finished epoch. On one CPU with the same number of threads it ends with the
#   same bits as an unbroken run; a GPU's sums are not repeatable. A checkpoint of other images or
#   another recipe is refused. That includes another number of epochs, on which the rate depends;
#   but `head_epochs` may be changed until the first of them has ended. With a finished checkpoint
#   nothing is trained, so that is the way to embed more outliers or another layer.
#
# `-p npz FILE`
# : `X_train`, `y_train`, `X_test`, `y_test` and any `class_names`, which `load_dataset` reads. Each
#   outlier set adds `outliers_NAME`, of at most 10,000 images. The features are float32, and are
#   not scaled to unit length. `was_fitted` marks the training rows, whose labels the network has
#   seen, so that the other notebooks never score them as new. Any `groups` of the images are kept.
#
# `-p csv FILE`
# : A stored run, with the settings in every row. `cross_entropy`, `penalty` (before its weight
#   $\lambda$) and `batch_accuracy` (the linear classifier's) are means over an epoch's augmented
#   batches, and `seconds` is its duration. The last row also has the `accuracy` of `Rocchio`, the
#   `orthogonality` and the `compactness` of the unit-length features, and the linear classifier's
#   `softmax_accuracy`, each after `train_` and after `test_`.
#
# The second phase, and a search for outliers, then take a few lines.
#
# ```python
# import numpy as np
# from sklearn.preprocessing import normalize
#
# from orthoclass import ICR
# from orthoclass.outliers import auroc, knn_distance
#
# saved = np.load("opl.npz")
# icr = ICR().fit(normalize(saved["X_train"]), saved["y_train"])
# parts = ("X_train", "X_test", "outliers_textures")
# known, inliers, outliers = (icr.transform(normalize(saved[part])) for part in parts)
# auroc(knn_distance(inliers, known, k=300), knn_distance(outliers, known, k=300))
# ```
