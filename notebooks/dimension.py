# %% [markdown]
# (ch-dimension)=
# # Tables 1 and 2: does a wider embedding help?
#
# More dimensions leave more room for right angles. The paper {cite:p}`anonymous_rectification`
# trains embeddings of 64 to 1024 dimensions, and finds that the class means come nearer to
# orthogonal as $d$ grows, but never near enough. That is its case for a second phase. We repeat its
# Tables 1, 2, 6 and 7, and its Figures 5 and 9. (Our copy lacks the numbers of Table 6.)
#
# **Aims.** To measure orthogonality, compactness and accuracy against $d$. To know how much of the
# overlap is for lack of room.
#
# **Prerequisites.** {ref}`ch-losses`. **Time.** About 25 minutes.
#
# ## The measurement
#
# To train a whole network for each loss, size and seed would take days on a CPU. So we freeze the
# features, and train only a *head* on them: one hidden layer, and $d$ outputs. As in
# {ref}`ch-train`, OPL's output passes through a ReLU, and the other losses' does not. In the
# default run the frozen features are simply the pixels of Fashion-MNIST.

# %% tags=["parameters"]
features = "fashion_mnist_6k"  # the name or the .npz file of frozen features
losses = "opl,cider"  # any of opl, cider, mcr2, and none for the cross-entropy alone
form = "authors"  # the losses as in their authors' code, or as in the "paper"
sizes = "4,16,64"  # the values of d
seeds = 1  # how many heads of each kind
hidden = 64  # the size of the hidden layer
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
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist
from sklearn.preprocessing import normalize

from orthoclass import Rocchio, orthogonality
from orthoclass.experiments.notebook import parameters, plots, stored
from orthoclass.experiments.rectification import report
from orthoclass.experiments.rectification.dimension import heads, recipes
from orthoclass.experiments.rectification.embeddings import load_embedding
from orthoclass.experiments.training.loop import embed, train
from orthoclass.experiments.training.recipe import Recipe

given = parameters.collect(
    globals(),
    "features losses form sizes seeds hidden epochs batch_size learning_rate momentum precision "
    "device folder csv cosines_csv cache",
)
settings = ["form", "hidden", "epochs", "batch_size", "learning_rate", "momentum", "precision"]
common = Recipe(**{name: given[name] for name in settings})
kinds, widths = parameters.items("losses", losses), parameters.numbers("sizes", sizes, int)

# %% [markdown]
# `heads` trains a head for each loss, size and seed, and measures it. The lines after it do the
# same by hand for the last and smallest one: train, embed, scale to unit length, and measure.

# %% tags=["nbval-ignore-output"]
frozen = load_embedding(features)
grid = recipes(common, kinds, widths, seeds)
live, live_cosines = heads(frozen, grid, device, folder, cache)

X, y, X_test, y_test = frozen.split(np.float32, unit=False)
recipe = grid[-1]
network, _ = train(X, y, recipe, device=device)
Z, Z_test = normalize(embed(network, X)), normalize(embed(network, X_test))
cosine, accuracy = orthogonality(Z, y), Rocchio().fit(Z, y).score(Z_test, y_test)
print(f"{recipe.loss}, d = {recipe.n_features}: mean |cos| {cosine:.2f}, accuracy {accuracy:.1%}")

# %% tags=["checks"]
rows = live.set_index(["loss", "d", "seed", "part"])
key = recipe.loss, recipe.n_features, recipe.seed
if device == "cpu" and not cache:  # training repeats exactly only on one CPU
    assert np.isclose(rows["orthogonality"][*key, "train"], cosine)
    assert abs(rows["rocchio_top1"][*key, "test"] - accuracy) < 0.01  # ties count differently

# %% tags=["hide-input"]
for path, rows in [(csv, live), (cosines_csv, live_cosines)]:
    if path:
        stored.write_run(path, rows, stored.command("dimension", given), [frozen.data])

PANELS = {"orthogonality": "train", "compactness": "train", "softmax_top1": "test"}
LOSSES = ["opl", "cider", "mcr2", "none"]


def against_d(ax, rows, measure, dataset=None):
    """Our mean and range over the seeds for each loss, and the paper's figures for a dataset."""
    scale = 100 if "top" in measure else 1
    for loss, one in rows[rows["part"] == PANELS[measure]].groupby("loss", sort=False):
        style, values = (
            plots.class_style(LOSSES.index(loss)),
            (scale * one[measure]).groupby(one["d"]),
        )
        ax.plot(values.mean(), label=report.title(loss), **style)
        ax.fill_between(
            values.min().index, values.min(), values.max(), color=style["color"], alpha=0.25, lw=0
        )
        theirs = report.paper(dataset, loss, [1, 2, 7, 8]).query("stage == 'before'")
        if measure in theirs:
            known = scale * theirs.set_index("d")[measure].dropna()
            ax.plot(
                known,
                "--",
                fillstyle="none",
                lw=1,
                label=f"{report.title(loss)}, the paper",
                **style,
            )
    ax.set(xscale="log", xlabel="$d$", ylabel=report.title(measure) + " (%)" * (scale > 1))
    ax.set_xticks(rows["d"].unique(), rows["d"].unique())
    ax.minorticks_off()


fig, axes = plots.subplots(1, 2, figsize=(6.4, 2.9))
for ax, measure in zip(axes, ["orthogonality", "softmax_top1"], strict=True):
    against_d(ax, live, measure)
axes[0].set(ylim=0)
axes[1].legend()
plots.show(
    fig,
    caption="Heads of several sizes: the mean |cos| of the training means, and the test accuracy "
    "of the linear classifier that is trained with the head, which the paper calls softmax.",
    alt="Two panels, with a curve for each loss against the size of the embedding.",
)

# %% [markdown]
# ## Does width make the means orthogonal on the paper's network?
#
# That small run only shows the method. For CIFAR {cite:p}`krizhevsky2009cifar` we stored runs on
# the convolutions of the full ResNet-9s ({ref}`ch-train`). The paper trains a whole network for
# each $d$. We trained one for each loss, with $d = 1024$, and put a new head of each size on its
# frozen features. These commands write those features, from the finished checkpoints. They download
# the images.

# %% tags=["remove-input"]
for name in ("cifar100_opl", "cifar100_cider", "cifar10_opl", "cifar10_cider"):
    made = stored.read_run(f"train_{name}").provenance["command"].partition(" --outliers")[0]
    options = f"--outliers ood_textures_10 --layer pooled --checkpoint {name}.pt"
    plots.say(f"```text\n{made} {options} --npz resnet9_{name}_pooled.npz\n```")


# %% tags=["remove-input"]
def show_sizes(rows, dataset, loss, heading):
    theirs = report.paper(dataset, loss, [1, 2, 7, 8]).query("stage == 'before'")
    parts = {"train": ["orthogonality", "compactness"], "test": ["softmax_top1", "softmax_top5"]}
    tables = {
        part: report.by_measure(rows.query("part == @part"), "d", measures, theirs)
        for part, measures in parts.items()
    }
    plots.show_table(pd.concat(tables, axis=1), heading)


resnet, provenance = report.stored_rows("dimension_resnet9_cifar10_")
for loss, rows in resnet.groupby("loss"):
    heading = f"{report.title(loss)} on CIFAR-10, by d [the paper's Tables 7 and 8]."
    show_sizes(rows, "cifar10", loss, heading)
cos = resnet.query("part == 'train'").set_index(["loss", "d"])["orthogonality"]
top1 = resnet.query("part == 'test'").set_index(["loss", "d"])["softmax_top1"]
assert (abs(cos["cider"] - 1 / 9) < 1e-4).all()
assert cos["opl"].between(1e-4, 2e-4).all()
assert (top1.groupby("loss").max() - top1.groupby("loss").min()).max() < 0.005
plots.say(
    "**On CIFAR-10, width changes little. Under CIDER the mean |cos| is 1/9 at every size, as in "
    "the paper.** "
    f"Under OPL our means are all but orthogonal at every size: {cos['opl', 64]:.1e} at $d = 64$, "
    f"and {cos['opl', 1024]:.1e} at 1024. The paper's are further from that. Our heads train on "
    "fixed features with no augmentation, which may be why. "
    f"Width hardly changes the accuracy either, which is {report.between(top1['opl'])}% with OPL "
    f"and {report.between(top1['cider'])}% with CIDER.\n\n{provenance}"
)

# %% tags=["remove-input"]
resnet, provenance = report.stored_rows("dimension_resnet9_cifar100")
for loss in ("opl", "cider"):
    heading = f"{report.title(loss)} on CIFAR-100, by d [the paper's Tables 1 and 2]."
    show_sizes(resnet[resnet["loss"] == loss], "cifar100", loss, heading)
opl, cider = (resnet.set_index(["loss", "part", "d"]).loc[loss] for loss in ("opl", "cider"))
cos, level = opl.loc["train", "orthogonality"], cider.loc["train", "orthogonality"]
top1, nearest = opl.loc["test", "softmax_top1"], opl.loc["test", "rocchio_top1"]
own = stored.read_run("train_cifar100_cider").table.iloc[-1]
assert level.max() - level.min() < 0.01 < level.min() - own["train_orthogonality"]
assert cider.loc["train", "compactness"].max() < own["train_compactness"] - 0.05
assert cos.is_monotonic_decreasing
assert cos.min() > 0.03
plots.say(
    "**With OPL on CIFAR-100, width helps but is not enough, as the paper says.** The mean |cos| "
    f"falls from {cos[64]:.3f} to {cos[1024]:.3f}, which is nearer to orthogonal than the paper's "
    f"means. The softmax's accuracy rises from {top1[64]:.1%} to {top1[1024]:.1%}, and stays "
    f"below the paper's. Rocchio gains more, from {nearest[64]:.1%} to {nearest[1024]:.1%}.\n\n"
    "**With CIDER, width helps the paper's networks, but not our heads.** The mean "
    f"|cos| stays at {report.between(level, 'orthogonality')}. But these heads are far less "
    "compact than the paper's, and are not trained to the end: the network's own head, which had "
    f"more epochs, reaches {own['train_orthogonality']:.3f}. So this is weak evidence against the "
    f"paper's trend.\n\n{provenance}"
)

# %% [markdown]
# ## And on a modern encoder?
#
# Does that carry over? On CIFAR-100 we also trained heads on the frozen features of
# `facebook/dinov2-small` {cite:p}`oquab2024dinov2`, a public vision transformer that was trained
# without labels. We enlarge each image to 98 × 98 pixels, and keep its class token and its mean
# patch token: 768 numbers. That took a quarter of an hour, on one core with bfloat16:
#
# ```bash
# python -m orthoclass.experiments.backbone cifar100 dinov2_cifar100.npz --size 98 --precision bfloat16 --limit 1000 --outliers ood_textures_10,cifar10_12k,mnist_12k,fashion_mnist
# ```
#
# That command needs the extra `backbone`, and it downloads the model and the images. These heads
# are what a practitioner would train today: for eight epochs, with each loss in its *authors'*
# form. So they differ from those above in more than the encoder. The size of 98 and the heads'
# settings were chosen on training images alone.

# %% tags=["remove-input"]
ours, provenance = report.stored_rows("dimension_cifar100")
fig, axes = plots.subplots(2, 2, figsize=(6.4, 5.2))
for ax, measure in zip(axes.flat, PANELS, strict=False):
    against_d(ax, ours, measure)
axes[0, 0].set(ylim=0)
axes[1, 1].axis("off")
axes[1, 1].legend(*axes[0, 0].get_legend_handles_labels(), loc="center")
plots.show(
    fig,
    caption="Heads on DINOv2 for CIFAR-100, with the range over the seeds. The mean |cos| and the "
    "compactness are the training set's, and the accuracy is the test set's. Width lowers the mean "
    "|cos| a little, and never to zero.",
    alt="Three panels against the size: the mean absolute cosine, with no curve reaching zero, and "
    "compactness and accuracy, which are mostly level.",
)
plots.say(provenance)

# %% tags=["remove-input"]
by = ["loss", "d"]
cos = ours.query("part == 'train'").groupby(by)["orthogonality"].mean()
top1 = ours.query("part == 'test'").groupby(by)["softmax_top1"].mean()
assert cos["opl", 1024] < cos["opl", 64]
assert cos.min() > 0.01
assert abs(cos["cider", 1024] - cos["cider", 64]) < 0.02
assert max(top1[loss, 1024] - top1[loss, 64] for loss in LOSSES[:3]) < 0.01
plots.say(
    "**Here too no size makes the means orthogonal.** From $d = 64$ to 1024, OPL's mean |cos| "
    f"falls from {cos['opl', 64]:.2f} to {cos['opl', 1024]:.2f}. CIDER's hardly moves, from "
    f"{cos['cider', 64]:.2f} to {cos['cider', 1024]:.2f}. MCR², with one seed, comes nearest, at "
    f"{report.between(cos['mcr2'], 'orthogonality')}. Sixteen times the dimensions gain the "
    "softmax less than a point, or lose some."
)

# %% [markdown]
# ## Which classes overlap?
#
# A mean hides whether every pair overlaps a little, or a few overlap a lot. So we draw the
# cosine of every pair of class means, on the ResNet-9s. For CIDER on ten classes,
# {prf:ref}`thm-cider-simplex` predicts the picture.


# %% tags=["remove-input"]
def matrices(dataset):
    rows, _ = stored.read_runs(f"cosines_resnet9_{dataset}_")
    groups = rows.set_index("class").groupby(["loss", "d"])
    keys = [(loss, d) for loss in ("opl", "cider") for d in (64, 1024)]
    return {key: groups.get_group(key).filter(regex=r"^\d+$") for key in keys}


def heat_maps(dataset, caption):
    maps = matrices(dataset)
    order = leaves_list(linkage(maps["opl", 1024], "average"))
    fig, axes = plots.subplots(2, 2, figsize=(6.4, 5.6), sharex=True, sharey=True)
    for ax, ((loss, d), cos) in zip(axes.flat, maps.items(), strict=True):
        picture = ax.imshow(cos.iloc[order, order], cmap="RdBu_r", vmin=-1, vmax=1)
        ax.set(title=f"{report.title(loss)}, $d$ = {d}", xlabel="class", xticks=[])
        ax.set(yticks=range(10), yticklabels=cos.index[order]) if len(cos) == 10 else ax.set(
            ylabel="class", yticks=[]
        )
        ax.label_outer()
    fig.colorbar(picture, ax=axes, label="cosine", shrink=0.6, ticks=[-1, 0, 1])
    plots.show(
        fig,
        caption=caption,
        alt=f"Four heat maps of the class means of {report.title(dataset)}, each with a dark "
        "diagonal.",
    )


heat_maps(
    "cifar100",
    "CIFAR-100: the cosines between the training means of one seed, with similar classes side by "
    "side. These are the new heads. OPL leaves blocks of classes with large cosines, and little "
    "between them. CIDER has such blocks too, and spreads smaller cosines of both signs over the "
    "rest.",
)
pairs, cider_pairs = (
    G.set_axis(G.index, axis=1).where(np.triu(np.ones((100, 100), bool), 1)).stack()
    for G in (matrices("cifar100")[loss, 1024] for loss in ("opl", "cider"))
)
plots.say(
    f"Under OPL at $d = 1024$, {(pairs.dropna() < 0.02).mean():.0%} of the pairs have a cosine "
    f"below 0.02, but {(pairs > 0.9).sum()} are above 0.9. So a low mean hides classes that have "
    "all but merged. The closest are "
    + "; ".join(
        f"{a} and {b} ({cos:.2f})".replace("_", " ") for (a, b), cos in pairs.nlargest(3).items()
    )
    + f". Under CIDER {(cider_pairs > 0.9).sum()} pairs are above 0.9, and "
    f"{(cider_pairs > 0.5).sum()} above 0.5."
)
ten = {key: G.to_numpy()[np.triu_indices(10, 1)] for key, G in matrices("cifar10").items()}
assert max(abs(ten["opl", d]).max() for d in (64, 1024)) < 0.01
assert max(abs(ten["cider", d] + 1 / 9).max() for d in (64, 1024)) < 0.05
heat_maps(
    "cifar10",
    "CIFAR-10, on the ResNet-9s. OPL makes every pair nearly orthogonal, where the paper's Figure "
    "9 leaves one pair overlapping. CIDER gives every pair about the cosine $-1/9$ of a regular "
    "simplex, at either size.",
)

# %% [markdown]
# ## What to remember
#
# - Only OPL on ten classes gave nearly orthogonal means. With CIDER, and with a hundred classes, no
#   size did, so there the paper's case for a second phase stands.
# - With OPL, width removes some of the overlap. The classes that still overlap do so because they
#   look alike, or because the loss asks for it.
# - Rectification needs $d \ge k$. Beyond that, width bought the softmax less than two points of
#   accuracy, and the nearest class mean up to seven.
#
# ## Exercises
#
# :::{exercise} How much overlap must there be?
# :label: ex-dimension-welch
#
# Let $G$ hold the cosines between $k$ unit vectors in $d < k$ dimensions. From the trace and the
# rank of $G$, show that the mean of $G_{ij}^2$ over $i \ne j$ is at least
# $\frac{k - d}{d\,(k-1)}$. What root mean square cosine does that allow for $k = 100$ and $d = 64$?
# :::
#
# :::{solution-start} ex-dimension-welch
# :class: dropdown
# :::
#
# $G$ has at most $d$ eigenvalues that are not zero, and they add up to its trace, $k$. By the
# Cauchy–Schwarz inequality their squares add up to at least $k^2/d$. That sum is also
# $\sum_{i,j} G_{ij}^2$, of which the diagonal gives $k$. Divide $k^2/d - k$ by $k(k-1)$. This is
# known as the Welch bound. Our heads are well above it.

# %%
bound, found = np.sqrt((100 - 64) / (64 * 99)), {}
for loss in ("opl", "cider"):
    G = matrices("cifar100")[loss, 64].to_numpy()
    found[loss] = np.sqrt(np.mean(G[~np.eye(100, dtype=bool)] ** 2))
    print(f"{report.title(loss)}: {found[loss]:.2f}, against a bound of {bound:.3f}")

# %% tags=["checks"]
assert min(found.values()) > bound

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} Random means
# :label: ex-dimension-random
#
# Draw 100 Gaussian vectors in 64 and in 1024 dimensions, and compute their mean |cos|. Predict what
# happens to both figures if the vectors first pass through a ReLU, as OPL's features do.
# :::
#
# :::{solution-start} ex-dimension-random
# :class: dropdown
# :::
#
# Random directions have a mean |cos| near $\sqrt{2/(\pi d)}$, so for them width does help. After a
# ReLU all vectors share a positive part, and the cosine is near $1/\pi$ at any width. Features that
# cannot be negative become orthogonal only by using different coordinates.

# %%
table = {}
for d in (64, 1024):
    V = np.random.default_rng(0).normal(size=(100, d))
    table[d] = [abs(1 - pdist(A, "cosine")).mean() for A in (V, V.clip(min=0))]
pd.DataFrame(table, index=["Gaussian", "after a ReLU"]).round(3)

# %% tags=["checks"]
for d, found in table.items():
    assert np.allclose(found, [np.sqrt(2 / (np.pi * d)), 1 / np.pi], rtol=0.05)

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} The rank of a head
# :label: ex-dimension-rank
#
# Train a CIDER head with 16 hidden units and $d = 256$ on the bundled pixels, and compute the rank
# of its features. What does that say about $d = 1024$ behind 512 hidden units, as in most of
# the stored runs?
# :::
#
# :::{solution-start} ex-dimension-rank
# :class: dropdown
# :::
#
# The output is an affine function of the hidden layer, so its rank is at most 17. In those
# runs it is at most 513, and the step from $d = 512$ to 1024 adds next to no room. The same holds
# for any network whose last layer is wider than the one before it, unless a ReLU follows.

# %% tags=["nbval-ignore-output"]
X, y, _, _ = load_embedding("fashion_mnist_6k").split(np.float32)
network, _ = train(X, y, Recipe(loss="cider", hidden=16, n_features=256, epochs=1))
rank = np.linalg.matrix_rank(embed(network, X), rtol=1e-5)
print(f"The 256 features have rank {rank}.")

# %% tags=["checks"]
assert rank <= 17

# %% [markdown]
# :::{solution-end}
# :::
