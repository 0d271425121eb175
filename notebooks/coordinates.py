# %% [markdown]
# (ch-coordinates)=
# # Reading the coordinates
#
# The point of rectification is that a feature vector can be read: coordinate $j$ says how much of
# class $j$ an image holds. The paper {cite:p}`anonymous_rectification` shows this on a few chosen
# images, in its Figures 2, 3 and 6. We look at such images too, and then ask whether what they show
# is typical.
#
# **Aims.** To read an image's scores before and after rectification. To prove why few stay high. To
# test whether an image of two classes shows both.
#
# **Prerequisites.** {ref}`ch-icr`. **Time.** About 20 minutes.
#
# ## One image, one class
#
# Does an image score high for its own class alone? The *score* of an image for a class is the
# cosine between its features and the class mean. After rectification, with unit-length features,
# that is simply the class's coordinate. We use the bundled embedding of Fashion-MNIST, from a
# network that we trained with OPL ({ref}`ch-train`).

# %% tags=["parameters"]
embedding = "fashion_opl"  # the name or the .npz file of the features
classes = "Shirt,Ankle boot"  # show the first test image of each of these classes
pair = ""  # two classes: show the first's image that is most like the second, and remove the first
network = "fashion_opl"  # what made the features: a checkpoint, or "none" for no spliced images
dataset = "fashion_mnist_6k"  # the images that it embedded
n_pairs = 500  # how many pairs of test images to draw and splice
csv = ""  # a file to write the scores to

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from orthoclass import DCR, ICR, Rocchio
from orthoclass.datasets import load_dataset
from orthoclass.experiments.notebook import parameters, plots, stored
from orthoclass.experiments.notebook.slider import slider
from orthoclass.experiments.rectification import coordinates, report
from orthoclass.experiments.rectification.embeddings import load_embedding
from orthoclass.experiments.rectification.stages import fitted
from orthoclass.experiments.training.data import image_split
from orthoclass.experiments.training.loop import embed

given = parameters.collect(globals(), "embedding classes pair network dataset n_pairs csv")
if not isinstance(n_pairs, int) or n_pairs < 10:
    raise ValueError(f"n_pairs={n_pairs!r} is not valid. Use a whole number of at least 10.")


# %%
def readers(X, y):
    """For each stage, a function from features to their cosines with the class means."""

    def reader(transform):
        V = Rocchio().fit(transform(X), y).means_

        def scores(A, without=()):  # `without` names a class whose mean is first projected out
            Z, U = normalize(transform(normalize(A.astype(X.dtype)))), V[list(without)]
            return (Z - Z @ U.T @ U) @ V.T

        return scores

    maps = {"DCR": fitted(DCR(), X, y).transform, "ICR": fitted(ICR(), X, y).transform}
    return {stage: reader(f) for stage, f in {"before": np.asarray, **maps}.items()}


fashion = load_embedding("fashion_opl")
X, y, X_test, y_test = fashion.split()
names, pictures = fashion.class_names, image_split(load_dataset("fashion_mnist_6k")).X_held

read, icr = readers(X, y), ICR().fit(X, y)

# %% tags=["checks"]
assert np.abs(read["ICR"](X_test) - icr.transform(X_test)[:, :10]).max() < 0.005
assert np.abs(read["before"](X_test, without=[3])[:, 3]).max() < 1e-12


# %% tags=["hide-input"]
def draw(ax_picture, ax_bars, picture, features, shown):
    ax_picture.imshow(picture, cmap="gray_r", vmin=0, vmax=255)
    ax_picture.set(xticks=[], yticks=[])
    ax_picture.spines[:].set_visible(False)
    for stage, shift, colour in [("before", -0.2, "#bbbbbb"), ("ICR", 0.2, plots.INK)]:
        values = read[stage](features[None])[0, shown]
        ax_bars.barh(np.arange(len(shown)) + shift, values, 0.4, color=colour, label=stage)
    ax_bars.set_yticks(range(len(shown)), [names[j] for j in shown])
    ax_bars.set(xlim=(-0.2, 1), ylim=(len(shown) - 0.5, -0.5))


fig, axes = plots.subplots(4, 2, figsize=(5.4, 5.6), width_ratios=[1, 2.2])
for row, name in zip(axes, ["Pullover", "Shirt", "Sneaker", "Ankle boot"], strict=True):
    i = np.argmax(y_test == names.index(name))
    draw(*row, pictures[i], X_test[i], np.argsort(-read["before"](X_test[[i]])[0])[:4])
    row[0].set_ylabel(name)
row[1].set(xlabel="score")
fig.legend(*row[1].get_legend_handles_labels(), loc="outside upper center", ncols=2)
plots.show(
    fig,
    caption="The first test image of four classes, and its four highest scores before "
    "rectification (grey), with the same scores after ICR (black). Before, a pullover also scores "
    "as a coat and a shirt, only because those class means are close together. After, little "
    "but the first score is left, except where the network is in doubt, as with this shirt.",
    alt="Four pictures of clothes, each beside pairs of bars. The grey bars fall off slowly, and "
    "the black ones quickly.",
)

# %% [markdown]
# **After rectification it mostly does**, and that is no accident of these images. Orthogonal means
# *cannot* give many high scores.
#
# :::{prf:proposition} The scores share one unit
# :label: prop-scores-share
#
# Let $v_1, \dots, v_k$ be orthonormal, let $\lVert x\rVert = 1$, and let
# $s_j = \langle x, v_j\rangle$. Then $\sum_j s_j^2 \le 1$, with equality exactly when $x$ is in the
# span of the $v_j$. So if one score is at least $s \ge 0$, every other lies within
# $\pm\sqrt{1 - s^2}$.
# :::
#
# :::{prf:proof}
# Put $r = x - \sum_j s_j v_j$. Then $\langle r, v_j\rangle = 0$ for every $j$, so by Pythagoras
# $1 = \sum_j s_j^2 + \lVert r\rVert^2$. And $r = 0$ exactly when $x$ is in the span. $\square$
# :::

# %%
for stage in ("before", "ICR"):
    squares = (read[stage](X_test) ** 2).sum(axis=1)
    print(f"{stage:6}: the squared scores add up to at most {squares.max():.2f}")

# %% tags=["checks"]
assert squares.max() < 1.005  # five rounds leave the means not quite orthogonal

# %% [markdown]
# So a steep fall after a high first score follows from orthogonality alone. It does not show that
# the network is surer, or more often right.
#
# ## One image, two classes
#
# The paper's Figure 3 shows a hamster with an apple. Before rectification, other furry animals bury
# the apple; after it, the apple comes second. To make such images at will, we splice two, and pass
# the result through the bundled network. Predict first: when half of the picture is a bag, will the
# bag come second?


# %%
def spliced(left, right, column):
    """The left images up to a column, continued by the right ones."""
    return np.concatenate([left[..., :column, :], right[..., column:, :]], axis=-2)


# %% tags=["hide-input"]
resnet = coordinates.load_network("fashion_opl")
left, right = (pictures[np.argmax(y_test == names.index(name))] for name in ("Coat", "Bag"))


def frame(column):
    picture = spliced(left, right, column)
    fig, axes = plots.subplots(1, 2, figsize=(5.4, 2.9), width_ratios=[1, 1.8])
    draw(*axes, picture, embed(resnet, picture[None])[0], range(10))
    axes[1].set(xlabel="score")
    fig.legend(*axes[1].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return fig


show_splice = slider(
    frame,
    range(4, 26, 2),
    label="{} columns of coat",
    caption="A coat on the left and a bag on the right, with the scores before rectification "
    "(grey) and after ICR (black). The weight does not pass straight from the bag to the coat: "
    "near the middle, the network takes the half of a coat for a pullover.",
    alt="A picture that is part coat and part bag, beside the scores of ten classes.",
)

# %%
show_splice(15)  # try another cut, from 0 to 28

# %%
half = read["ICR"](embed(resnet, spliced(left, right, 14)[None]))[0]
print("Half and half, after ICR:", *(f"{names[j]} {half[j]:.2f}." for j in np.argsort(-half)[:3]))

# %% tags=["checks"]
assert names[half.argmax()] == "Pullover"
assert half[names.index("Coat")] < 0.05

# %% [markdown]
# The bag does come second, but the coat is not seen at all. One pair proves little, so the next
# cell splices random pairs of test images down the middle, and counts how often both classes are
# among the highest scores. The parameters steer this cell, so it can read an embedding of your own.
# The stored run of the next section shows the command.


# %%
def two_classes(read, network, images, y, n_pairs):
    """The share of spliced images whose two classes are both among the `rank` highest scores."""
    pairs = np.random.default_rng(0).integers(len(y), size=(n_pairs, 2))
    pairs = pairs[y[pairs[:, 0]] != y[pairs[:, 1]]]
    features, rows = embed(network, spliced(*images[pairs.T], images.shape[2] // 2)), []
    for stage, scores in read.items():
        places = np.argsort(np.argsort(-scores(features), axis=1), axis=1)  # 0 for the highest
        worse = np.take_along_axis(places, y[pairs], axis=1).max(axis=1)
        row = {"part": "spliced", "stage": stage, "n": len(pairs)}
        rows += [row | {"rank": rank, "score": np.mean(worse < rank)} for rank in (2, 5)]
    return rows


chosen = load_embedding(embedding)
split = chosen.split()
stages = readers(split.X, split.y)
scores = {stage: function(split.X_held) for stage, function in stages.items()}
shown, both = parameters.items("classes", classes), parameters.items("pair", pair) if pair else []
rows = coordinates.highest_scores(scores, split.y_held, chosen.class_names, shown, both)
if both:  # the paper's removal of a class from that image
    first = [chosen.class_names.index(both[0])]
    scores = {f"{s}, removed": stages[s](split.X_held, first) for s in ("before", "ICR")}
    image = next(row for row in rows if row.get("image") == " + ".join(both))
    rows += coordinates.ranked(scores, image["image"], image["row"], chosen.class_names)
if network != "none":
    f, images = coordinates.network_and_images(network, dataset, split.X_held)
    rows += two_classes(stages, f, images, split.y_held, n_pairs)
live = pd.DataFrame([{"embedding": chosen.family} | row for row in rows])

# %% tags=["hide-input"]
if csv:
    stored.write_run(csv, live, stored.command("coordinates", given), [chosen.data])


def show_images(rows, ranks):
    rows = rows.query("part == 'image' and rank <= @ranks")
    for (name, image, row), one in rows.groupby(["embedding", "image", "row"], sort=False):
        cells = one.assign(text=one["name"] + one["score"].map(" {:z.2f}".format))
        table = cells.pivot(index="rank", columns="stage", values="text")[one["stage"].unique()]
        image = image.replace(" + ", ", the one most like the class ")
        heading = f"{report.title(name)}: {image}, test image {row:.0f}."
        plots.show_table(table.rename_axis(index=None, columns=None), heading)


def show_spliced(rows):
    for name, one in rows.query("part == 'spliced'").groupby("embedding", sort=False):
        table = 100 * one.pivot(index="stage", columns="rank", values="score").loc[list(read)]
        table = table.rename(columns="in the top {}".format).rename_axis(index=None, columns=None)
        heading = (
            f"{report.title(name)}: both classes of {one['n'].iloc[0]:.0f} spliced images (%)."
        )
        plots.show_table(table.round().astype(int), heading)


show_spliced(live)
if (embedding, network, n_pairs) == ("fashion_opl", "fashion_opl", 500):
    assert live.query("part == 'spliced' and rank == 2")["score"].between(0.2, 1 / 3).all()
    top_five = live.query("part == 'spliced' and rank == 5").set_index("stage")["score"]
    assert top_five["ICR"] < top_five["before"]
    top_two = live.query("part == 'spliced' and rank == 2").set_index("stage")["score"]
    plots.say(
        "**On these ten classes, rectification hardly helps.** The two classes come first and "
        f"second in {top_two['before']:.0%} of the images before it, and in {top_two['ICR']:.0%} "
        f"after ICR. The share with both in the top five even falls, from {top_five['before']:.0%} "
        f"to {top_five['ICR']:.0%}. The tables below have the scores of two unspliced images."
    )
show_images(live, ranks=3)

# %% [markdown]
# ## Is the paper's picture typical of CIFAR-100?
#
# We averaged the six highest scores over all 10,000 test images, in a stored run on the ResNet-9
# with OPL ({ref}`ch-train`). CIFAR's pictures {cite:p}`krizhevsky2009cifar` are not ours to print,
# so we give names and numbers.

# %% tags=["remove-input"]
networks, provenance = report.stored_rows("coordinates")
ours = networks.query("embedding == 'resnet9_cifar100_opl'")
STYLES = {"before": {"color": plots.GREY, "marker": "o", "linestyle": "--"}}
STYLES |= {"DCR": plots.class_style(1), "ICR": plots.class_style(0)}
mean = ours.query("part == 'mean'").set_index(["rank", "stage", "embedding"])["score"]
second = mean[2] / mean[1]
assert second["ICR"].max() < 0.6 < 0.8 < second["before"].min()
fig, ax = plots.subplots(figsize=(6.4, 2.9))
for stage, style in STYLES.items():
    ax.plot(mean.xs(stage, level="stage").droplevel("embedding"), **style)
ax.set(xlabel="rank of the score", ylabel="mean over 10,000 images", xticks=range(1, 7))
ax.legend(STYLES)
plots.show(
    fig,
    caption="The six highest scores of a test image, on average. After rectification they fall "
    "steeply.",
    alt="Three falling curves. The curve before rectification falls slowly, and the other two drop "
    "after the first point.",
)
plots.say(provenance)

# %% [markdown]
# **The fall is typical, but less steep than in the paper's pictures.** As in its Figure 2, other
# fruit and vegetables score high on the first test orange before rectification, and far lower after
# ICR. But the paper's second score is then below 0.01, and ours is about 0.3, as it is on average.
# And DCR takes this orange for a sweet pepper.
#
# We do not know which hamster the paper's Figure 3 shows, and took the one that scores highest as
# an apple. As there, rabbits, mice and squirrels bury everything else before rectification. After
# ICR another class comes second, though it is the orchid and not the apple. The last two columns
# project the hamster out, as the paper does. The orchid then comes first in both. Without ICR it is
# hard to tell from three other flowers, and with ICR the remaining scores stay as they were.

# %% tags=["remove-input"]
show_images(ours[ours["image"].isin(["orange", "hamster + apple"])], ranks=5)
hamster = ours.query("image == 'hamster + apple'").set_index(["stage", "rank"])
assert list(hamster["name"]["before"][:4]) == ["hamster", "rabbit", "mouse", "squirrel"]
assert list(hamster["name"]["before, removed"][:4]) == ["orchid", "rose", "tulip", "poppy"]
assert hamster["name"]["ICR", 2] == hamster["name"]["ICR, removed", 1] == "orchid"
assert np.allclose(hamster["score"]["ICR"][1:], hamster["score"]["ICR, removed"][:-1], atol=1e-3)

# %% [markdown]
# The folded tables have a woman, a man and a worm, under OPL and under CIDER, as in the paper's
# Figure 6. These are the first of each class, and not chosen. On the paper's three, every method is
# right. On ours with OPL, ICR takes the worm for a snake, and DCR is right only on the woman. With
# CIDER all three are right before rectification, the two people by a hair, and afterwards only the
# worm is.

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show more images"}
images = networks.query("image in ['woman', 'man', 'worm']")
show_images(images, ranks=5)
first = images.query("rank == 1").set_index(["embedding", "stage", "image"])["name"]
right = first[first == first.index.get_level_values("image")].groupby(level=[0, 1]).agg(set)
opl, cider = (right[f"resnet9_cifar100_{loss}"] for loss in ("opl", "cider"))
assert (first["resnet9_cifar100_opl", "ICR", "worm"], opl["ICR"]) == ("snake", {"woman", "man"})
assert ours.query("stage == 'DCR' and rank == 1 and name == image")["name"].tolist() == ["woman"]
assert cider["ICR"] == cider["DCR"] == {"worm"} < cider["before"] == {"woman", "man", "worm"}

# %% tags=["remove-input"]
show_spliced(networks)
share = networks.query("part == 'spliced' and rank == 5").set_index(["stage", "embedding"])["score"]
assert (share["ICR"] / share["before"]).between(1.8, 3).all()
assert 2 * share["before", "resnet9_cifar100_opl"] < share["ICR", "resnet9_cifar100_opl"]
assert share["ICR"].max() < 0.2

# %% [markdown]
# Those last two tables are for images that do hold two classes: pairs of CIFAR-100's test images,
# spliced as before. **With a hundred classes, ICR doubles or triples the share for which both are
# in the top five, but that share stays small.** Rectification takes the look-alikes out of the way,
# as the paper says. It cannot add a class that the features lack.
#
# ## What to remember
#
# - After rectification, the squared scores of an image add up to at most 1. So the high scores that
#   come only from similar class means disappear.
# - A second coordinate that stays large means a mixture or a doubt. The vector does not say which.
# - Rectification cannot show a class that the network did not record. A network that is trained to
#   name one class mostly records one.
#
# ## Exercises
#
# :::{exercise} When is the apple buried?
# :label: ex-coordinates-buried
#
# The unit means $h$ (hamster) and $r$ (rabbit) have the cosine $c > 0$, and $a$ (apple) is
# orthogonal to both. An image has the features $x = h\cos t + a\sin t$, with $0 < t < \pi/4$. For
# which $t$ does the rabbit outscore the apple? What if the three means are orthogonal?
# :::
#
# :::{solution} ex-coordinates-buried
# :class: dropdown
#
# The scores are $\cos t$ for the hamster, $c\cos t$ for the rabbit and $\sin t$ for the apple. So
# the rabbit comes second exactly when $\tan t < c$: the apple must outweigh the likeness of the two
# animals. With $c = 0$ any trace of apple comes second.
# :::
#
# :::{exercise} The doubtful images
# :label: ex-coordinates-doubt
#
# Sort the test images by their second highest coordinate after ICR. Compare the accuracy of the
# highest coordinate on the tenth with the largest second coordinate, and on all the rest.
# :::
#
# :::{solution-start} ex-coordinates-doubt
# :class: dropdown
# :::
#
# Most of the mistakes are in that tenth, so the second coordinate is a useful warning.

# %%
S = icr.transform(X_test)[:, :10]
correct = (S.argmax(axis=1) == y_test)[np.argsort(-np.sort(S, axis=1)[:, -2])]
print(f"the doubtful tenth: {correct[:100].mean():.0%}; the rest: {correct[100:].mean():.0%}")

# %% tags=["checks"]
assert (~correct[:100]).sum() > (~correct[100:]).sum()

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} None of the above
# :label: ex-coordinates-digits
#
# The file also holds the features of 500 handwritten digits, in `fashion.outliers`. They belong to
# none of the ten classes. Predict the median of their highest coordinate, and then compute it.
# :::
#
# :::{solution-start} ex-coordinates-digits
# :class: dropdown
# :::
#
# One might hope for a value near zero. It is lower than that of the clothes, but still large. The
# network puts whatever it sees near some class, and a coordinate is no probability.
# {ref}`ch-detection` makes what use can be made of the difference.

# %%
sets = {"clothes": X_test, "digits": fashion.outliers["mnist_5k"]}
medians = pd.Series({name: np.median(read["ICR"](A).max(axis=1)) for name, A in sets.items()})
medians.round(2).to_frame("median of the highest coordinate")

# %% tags=["checks"]
assert 0.6 < medians["digits"] < medians["clothes"]

# %% [markdown]
# :::{solution-end}
# :::
