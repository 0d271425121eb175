# %% [markdown]
# (ch-detection)=
# # Table 5: finding outliers
#
# An embedding with compact classes can also say that an image belongs to *none* of them: such an
# outlier should lie far from the training features. Does rectification spoil that? The paper
# {cite:p}`anonymous_rectification` reports a small loss, on features trained with CIDER. It also
# reports that OPL's features, before any rectification, have an AUROC of 44%, which is worse than
# guessing. We measure both on our own embeddings.
#
# **Aims.** To score outliers, and to judge a score. To measure what rectification costs. To see how
# a detector can be worse than chance.
#
# **Prerequisites.** {ref}`ch-rectified`. **Time.** About 25 minutes.
#
# ## Scores, and how to judge them
#
# Each score of `orthoclass.outliers` is a distance from the unit-length training features: to the
# $k$-th nearest **neighbour**, to the **nearest mean**, or to the nearest mean in the
# **Mahalanobis** metric of the classes' common covariance. The paper uses CIDER's code
# {cite:p}`ming2023cider`, which has the first and the last, and does not say which it took.
#
# The *inliers* are test images of the training classes. The **AUROC** is the chance that an outlier
# scores higher than an inlier: 100% is perfect, and 50% is guessing. **FPR95** is the share of
# outliers that pass a threshold which 95% of the inliers pass: 0% is perfect, and 95% is guessing.
# Here the inliers are clothes, and the outliers are handwritten digits.

# %% tags=["parameters"]
embeddings = "fashion_opl,fashion_cider"  # names or .npz files that hold outliers, with commas
rounds = "1,5"  # the rounds of ICR after which to measure
k = None  # which neighbour; None is 100 for up to ten classes, and else 300
limit = 500  # the most rows from the test set, and from each set of outliers
csv = ""  # a file to write a row for each embedding, stage, score and set of outliers to
cache = ""  # a folder that keeps finished embeddings, so that a stopped run resumes

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from orthoclass import ICR
from orthoclass.experiments.notebook import parameters, plots, stored
from orthoclass.experiments.published import published
from orthoclass.experiments.rectification import report
from orthoclass.experiments.rectification.embeddings import (
    load_embedding,
    load_embeddings,
    measure_each,
)
from orthoclass.experiments.rectification.stages import stages
from orthoclass.outliers import (
    auroc,
    fpr95,
    knn_distance,
    mahalanobis_distance,
    nearest_mean_distance,
)

given = parameters.collect(globals(), "embeddings rounds k limit csv cache")
counts = parameters.numbers("rounds", rounds, int)
if not isinstance(limit, int) or limit < 1:
    raise ValueError(f"limit={limit!r} is not valid. Use a whole number of at least 1.")

# %%
fashion = load_embedding("fashion_opl")
X, y, clothes, _ = fashion.split()
digits = normalize(fashion.outliers["mnist_5k"].astype(float))

inside, outside = (knn_distance(rows, X, k=100) for rows in (clothes, digits))
print(f"AUROC {auroc(inside, outside):.0%}, FPR95 {fpr95(inside, outside):.0%}")

# %% tags=["checks"]
assert np.isclose(auroc(inside, outside), np.mean(outside[:, None] > inside))

# %% tags=["hide-input"]
fig, ax = plots.subplots(figsize=(6.4, 2.8))
for j, (name, values) in enumerate({"clothes": inside, "digits": outside}.items()):
    shares = np.full(len(values), 100 / len(values))
    bins, line = np.linspace(0, 1, 41), ["-", "--"][j]
    ax.hist(values, bins, weights=shares, histtype="step", lw=1.8, ls=line, label=name)
ax.axvline(np.quantile(inside, 0.95), color=plots.GREY, label="95% of the clothes")
ax.set(xlabel="distance to the 100th neighbour", ylabel="share of the images (%)")
ax.legend()
plots.show(
    fig,
    caption="Most clothes lie very near the training set, and most digits do not. But the clothes "
    "have a long tail, so a threshold that admits 95% of them also admits many digits.",
    alt="Two overlapping histograms. That of the clothes has a peak near zero and a long tail. "
    "That of the digits is broad.",
)

# %% [markdown]
# ## The measurement
#
# We fit ICR on the training rows, and pass all three sets through it: the training rows, the
# inliers and the outliers. Then we score and judge as before.

# %%
icr = ICR(5, lift=False).fit(X, y)
known, *asked = (icr.transform(rows) for rows in (X, clothes, digits))
after = auroc(*(knn_distance(rows, known, k=100) for rows in asked))
print(f"AUROC after five rounds: {after:.0%}")

# %% [markdown]
# The function below does that for each score and each set of outliers, at every stage of
# {ref}`ch-rectified`. Before rectification it adds two scores that the last section needs, on
# features that were not scaled to unit length. It draws at most `limit` rows of each set, so its
# figures differ a little from those above.


# %%
def detection(embedding, rounds, k, limit):
    if not embedding.outliers:
        raise ValueError(f"{embedding.name} holds no outliers. Write it with `-p outliers`.")
    X, y, X_test, _ = embedding.split(np.float32, unit=False)
    k = (100 if y.max() < 10 else 300) if k is None else k  # as CIDER's authors choose it
    sets = [X_test, *embedding.outliers.values()]
    sets = [A[np.random.default_rng(0).permutation(len(A))[:limit]] for A in sets]
    raw, ends = np.vstack(sets, dtype=np.float32), np.cumsum([len(A) for A in sets[:-1]])

    def judged(stage, score, distances):
        inside, *outside = np.split(distances, ends)
        return [
            {"stage": stage, "score": score, "outliers": name, "k": k, "n": len(inside)}
            | {"n_outliers": len(A), "fpr95": fpr95(inside, A), "auroc": auroc(inside, A)}
            for name, A in zip(embedding.outliers, outside, strict=True)
        ]

    rows = judged("before", "knn, raw lengths", knn_distance(raw, X, k=k, normalize=False))
    rows += judged("before", "shortness", -np.linalg.norm(raw, axis=1))
    parts = normalize(X), normalize(raw)
    for stage, (known, asked) in stages(parts[0], y, parts, rounds, controls=False):
        rows += judged(stage, "knn", knn_distance(asked, known, k=k))
        rows += judged(stage, "mahalanobis", mahalanobis_distance(asked, known, y))
        rows += judged(stage, "nearest mean", nearest_mean_distance(asked, known, y))
    return rows


loaded = load_embeddings(embeddings)
live = measure_each(loaded, detection, cache, rounds=counts, k=k, limit=limit)

# %% tags=["checks"]
if "fashion_opl" in parameters.items("embeddings", embeddings) and (k, limit) == (None, 500):
    some = np.random.default_rng(0).permutation(len(clothes))[:limit]  # the inliers that it drew
    by_hand = auroc(*(knn_distance(rows, known, k=100) for rows in (asked[0][some], asked[1])))
    fifth = live.query("embedding == 'fashion_opl' and stage == 'ICR 5' and score == 'knn'")
    assert np.allclose(fifth["auroc"], by_hand, atol=1e-3)

# %% tags=["hide-input"]
if csv:
    stored.write_run(csv, live, stored.command("detection", given), [e.data for e in loaded])
SCORES = ["knn", "mahalanobis", "nearest mean"]
for (name, outliers), rows in live.groupby(["embedding", "outliers"], sort=False):
    rows = rows[rows["score"].isin(SCORES)]
    tables = {m: report.by_column(rows, "stage", "score", m, digits=0) for m in ("auroc", "fpr95")}
    table = pd.concat(tables, axis=1).rename(columns=report.title)
    plots.show_table(table, f"{report.title(name)}, against {report.title(outliers)} (%).")

if (embeddings, k, limit) == ("fashion_opl,fashion_cider", None, 500) and 5 in counts:
    table = live.pivot(index=["stage", "embedding"], columns="score", values="auroc")[SCORES]
    shift = table.loc["ICR 5"] - table.loc["before"]
    assert set(table.idxmax(axis=1)) == set(abs(shift).idxmin(axis=1)) == {"mahalanobis"}
    shift = shift.drop(columns="mahalanobis")
    assert shift.loc["fashion_opl"].max() < 0 < shift.loc["fashion_cider"].min()

# %% [markdown]
# On the bundled embeddings, Mahalanobis is the best score, and five rounds of ICR change it least.
# The other two lose under OPL, and not under CIDER.
#
# To use the paper's sets of outliers, add them to a command of {ref}`ch-train`, as in
# `--outliers svhn_test,textures,Places365/,LSUN/,iSUN/`, and give its `.npz` file to this notebook.
#
# ## What does rectification cost on CIFAR?
#
# We ran this notebook on the ResNet-9s ({ref}`ch-train`), with all 10,000 test images and up to as
# many of each set of outliers: textures, the other CIFAR, MNIST and Fashion-MNIST. To see what
# carries over to a modern encoder, the first two tables also have the heads that
# {ref}`ch-dimension` trains on DINOv2, with three seeds and 1,000 images of each set.

# %% tags=["remove-input"]
ours, provenance = report.stored_rows("detection")
keys = ["embedding", "seed", "score", "stage"]
mean = ours.groupby(keys, sort=False)[["auroc", "fpr95"]].mean()  # over the four sets of outliers
change = (mean - mean.xs("before", level="stage")).reindex(mean.index)


def by_stage(values, score, stages):
    rows = values.xs(score, level="score").reset_index()
    return report.by_column(rows[rows["stage"].isin(stages)], "embedding", "stage", "auroc")


for score in SCORES[:2]:
    parts = (
        by_stage(mean, score, ["before"]),
        by_stage(change, score, ["DCR", "ICR 5"]),
    )
    plots.show_table(
        pd.concat(parts, axis=1),
        f"The {report.title(score)} score: AUROC before (%), and its change in points.",
    )
theirs = published("rectification_outliers").query("outliers == 'average'")
theirs = theirs.set_index(["dataset", "loss", "stage"])[["auroc", "fpr95"]]
cost = theirs.xs(("cider", "ICR 5"), level=[1, 2]) - theirs.xs(("cider", "before"), level=[1, 2])
gain = change["auroc"].groupby(["score", "stage", "embedding"]).mean()
with_cider = gain["knn", "ICR 5"].filter(like="cider")
assert with_cider.drop("resnet9_cifar100_cider").between(-0.02, 0).all()
assert -0.055 < with_cider["resnet9_cifar100_cider"] < -0.045
assert abs(gain["knn", "lifted ICR 5"].filter(like="cifar10_cider")).max() < 0.001
assert abs(gain["mahalanobis"]).max() < 0.01
ours = ours[ours["embedding"].str.startswith("resnet9")]
plots.say(
    "The figures are means over the four sets, ± the deviation over any seeds. In the paper, "
    f"five rounds change CIDER's AUROC by {report.number(cost.loc['cifar100', 'auroc'])} points on "
    f"CIFAR-100, and by {report.number(cost.loc['cifar10', 'auroc'])} on CIFAR-10.\n\n{provenance}"
)

# %% [markdown]
# **With CIDER, the only loss for which the paper measures it, the embedding's neighbour score
# loses more than in the paper:** five points on the ResNet-9 for CIFAR-100, and one or two
# elsewhere. The Mahalanobis score loses next to nothing. With the lift, neither score loses on
# CIFAR-10.
#
# Of the paper's five sets of outliers we have part of one, 10 of the 47 kinds of Textures: SVHN,
# Places365, LSUN and iSUN were not run. So only one column of its Tables 5, 12 and 15 can stand
# beside ours. For them the paper takes the features of "the penultimate layer". In CIDER's code
# that is what the head is given, though the paper's other tables use the head's output. So we also
# ran the ResNet-9's `pooled` features, which go into its head ({ref}`ch-dimension`).

# %% tags=["remove-input"]
pooled, provenance = report.stored_rows("penultimate")
pooled["embedding"] = pooled["embedding"].str.removesuffix("_pooled")
layers = {"pooled": pooled, "embedding": ours.query("outliers == 'ood_textures_10'")}
printed = published("rectification_outliers").query("table != 5 and outliers == 'Textures'")
printed["embedding"] = "resnet9_" + printed["dataset"] + "_" + printed["loss"]
sources = {"the paper": printed} | {
    f"{layer}, {report.title(score)}": rows.query("score == @score")
    for layer, rows in layers.items()
    for score in SCORES[:2]
}
textures = pd.concat(rows.assign(scored=name) for name, rows in sources.items())
textures = textures[textures["stage"].isin(["before", "DCR", "ICR 5"])]
for name in pooled["embedding"].unique():
    rows = textures.query("embedding == @name")
    tables = {m: report.by_column(rows, "scored", "stage", m) for m in ("auroc", "fpr95")}
    table = pd.concat(tables, axis=1).rename(columns=report.title)
    plots.show_table(table, f"{report.title(name)}, against textures (%).")
plots.say(provenance)

level = textures.set_index(["stage", "embedding", "scored"])[["auroc", "fpr95"]].sort_index()
start, lost = level.loc["before", "auroc"], (level.loc["before"] - level.loc["ICR 5"]).dropna()
ten, opl = lost.loc["resnet9_cifar10_cider"], lost.loc["resnet9_cifar100_opl", "auroc"]
assert abs(start["resnet9_cifar10_cider"][["the paper", "pooled, neighbour"]].diff().iloc[1]) < 0.01
assert ten["auroc"]["pooled, neighbour"] > 0.03 > 0.002 > ten["auroc"].filter(like="Mahal").max()
assert ten["fpr95"]["pooled, neighbour"] < -0.15
assert abs(ten["fpr95"]["pooled, Mahalanobis"]) < 0.01
assert opl["pooled, neighbour"] > 0.3 > 0.05 < opl["pooled, Mahalanobis"]
hundred = lost.loc["resnet9_cifar100_cider", "auroc"]
assert hundred["pooled, neighbour"] > 0.25 > 0.04 < hundred["pooled, Mahalanobis"]
assert level["auroc"]["ICR 5"].filter(regex="cifar100.*pooled, neighbour").max() < 0.55
assert hundred["embedding, Mahalanobis"] < hundred["the paper"] < 0.01
assert (start["resnet9_cifar100_cider"].drop("the paper") < 0.817).all()
by_mean = pooled.query("embedding == 'resnet9_cifar100_cider' and score == 'nearest mean'")
assert np.allclose(
    by_mean.set_index("stage")["auroc"][["before", "ICR 5"]], [0.88, 0.67], atol=0.01
)

# %% [markdown]
# **With CIDER on CIFAR-10, the neighbour score on the pooled features starts within a point of the
# paper's figure.** But then it loses three points of AUROC, and its FPR95 rises by sixteen, where
# the paper's stay as they were. The Mahalanobis score loses next to nothing, from a lower start. We
# do not know which score the paper took, and our textures are only a part of its own.
#
# **With CIDER on CIFAR-100 we do not reproduce the paper's figures.** Our four scores in that table
# start ten points or more below its own, perhaps because of our short training. (The distance to
# the nearest pooled mean starts four below, and then loses twenty.) Only the Mahalanobis score on
# the embedding loses as little as the paper's does. On the pooled features, under either loss,
# rectification harms both scores, and the neighbour score falls to guessing.

# %% tags=["remove-input"]
run = stored.read_run("pooled_resnet9_cifar100_cider")
shape, held = (run.table[run.table["part"] == p].set_index("stage") for p in ("train", "test"))
assert shape["orthogonality"]["before"] > 0.9 > 0.5 > shape["compactness"]["ICR 5"]
plots.say(
    "Neither OPL nor CIDER acts directly on that layer. Under CIDER the class means there have a "
    f"mean |cos| of {shape['orthogonality']['before']:.2f}. To make them orthogonal, ICR must "
    f"stretch small angles greatly, and compactness falls from {shape['compactness']['before']:.2f}"
    f" to {shape['compactness']['ICR 5']:.2f}. Presumably inliers then lie far from their "
    "neighbours too. Nor is accuracy kept on that layer: a logistic regression falls from "
    f"{held['logistic_top1']['before']:.1%} to {held['logistic_top1']['ICR 5']:.1%}."
    f"\n\n{run.describe()}"
)

# %% [markdown]
# A mean over four sets can hide much. Here are the sets one by one.

# %% tags=["remove-input"]
each = ours.query("score == 'knn'").set_index(["stage", "embedding", "seed", "outliers"])["auroc"]
moved = (each["ICR 5"] - each["before"]).reset_index()
plots.show_table(
    report.by_column(moved, "embedding", "outliers", "auroc"),
    "The neighbour score: the change in AUROC after five rounds, in points.",
)
for name in ("resnet9_cifar100_opl", "resnet9_cifar100_cider"):
    shift = moved[moved["embedding"] == name].set_index("outliers")["auroc"]
    assert shift.idxmin() == "mnist_12k"
    assert shift["cifar10"] > 0

# %% [markdown]
# **On CIFAR-100 the neighbour score changes most**, and not always for the worse. Under both losses
# it gains against CIFAR-10, and loses most against MNIST. These embeddings have nearly parallel
# means, so rectification moves the features far, the outliers' too. On the embeddings, the
# Mahalanobis score hardly changes. So rectify the layer that the loss was trained on, prefer that
# score, and test it again afterwards. The folded tables have every set and stage, ours and the
# paper's.


# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show each set of outliers"}
def show_sets(rows, heading):
    tables = {m: report.by_column(rows, "stage", "outliers", m) for m in ("auroc", "fpr95")}
    plots.show_table(pd.concat(tables).rename(index=report.title), heading)


for name, rows in ours.query("score == 'knn'").groupby("embedding", sort=False):
    show_sets(rows, f"{report.title(name)}: the neighbour score (%).")
for (table, dataset), rows in published("rectification_outliers").groupby(["table", "dataset"]):
    rows = rows.assign(stage=rows["loss"].map(report.title) + ", " + rows["stage"])
    rows = rows[~rows["stage"].str.contains("ICR [34]")]
    show_sets(rows, f"The paper's Table {table}, {report.title(dataset)} (%).")

# %% [markdown]
# ## How can a detector be worse than guessing?
#
# A useless score has an AUROC of 50%. A score *below* that is informative, and points the wrong
# way: it takes outliers to be nearer to the training set than the test images are. One way to get
# such a score is to leave out the scaling to unit length. A network answers weakly to what it has
# not learnt, so outliers have short features. And short vectors are near to one another, and not
# far from anything. To test this, we score the unrectified features with and without the scaling.
# We also try their *shortness*, minus their length, as a score of its own.

# %% tags=["remove-input"]
before = mean.xs("before", level="stage").reset_index()
before = before[before["embedding"].isin(ours["embedding"])]
lengths = before[before["score"].isin(["knn", "knn, raw lengths", "shortness"])]
lengths = lengths.replace({"knn": "unit length", "knn, raw lengths": "raw length"})
tables = {m: report.by_column(lengths, "embedding", "score", m) for m in ("auroc", "fpr95")}
order = ["unit length", "raw length"]
table = pd.concat(
    {"AUROC": tables["auroc"][[*order, "shortness"]], "FPR95": tables["fpr95"][order]}, axis=1
)
plots.show_table(
    table, "The neighbour score with and without the scaling; shortness as a score (%)."
)
level = lengths.groupby(["score", "embedding"])["auroc"].mean()
assert level["unit length"].min() > 0.75
assert (level["unit length"] - level["raw length"]).min() > 0.1
assert level["raw length"]["resnet9_cifar10_opl"] > 0.75
assert level["raw length"].filter(like="opl").min() < 0.5 < level["shortness"].min()
raw = {
    layer: rows.query("score == 'knn, raw lengths'").set_index("embedding")["auroc"]
    for layer, rows in layers.items()
}
table = pd.DataFrame({"the paper": start.xs("the paper", level="scored")} | raw)
table = table.loc[ours["embedding"].unique()].rename(index=report.title).rename_axis(None)
plots.show_table(
    table.map(report.number, na_action="ignore").fillna("–"),
    "Against textures: the paper's AUROC, and ours with raw lengths (%).",
)
gap = (raw["embedding"] - start.xs("the paper", level="scored")).filter(like="opl")
assert abs(gap["resnet9_cifar100_opl"]) < 0.01 < 0.3 < gap["resnet9_cifar10_opl"]
assert raw["pooled"].max() < 0.5

# %% [markdown]
# **With unit lengths, our OPL features find outliers far better than guessing.** With raw lengths
# every embedding loses ten points or more, and the pooled features fall below guessing. The column
# *shortness* shows why: that alone is a detector, and the raw distance works against it.
#
# Could that be the paper's cause? **On CIFAR-100, raw lengths give its figure for OPL against
# textures to within a point, but on CIFAR-10 ours stays far above.** And CIDER's features suffer
# too, so the paper would have had to scale those and not OPL's. We have not seen its code, so this
# is a possible cause and no more.
#
# ## What to remember
#
# - Distances from compact classes find outliers. Scale the features to unit length first.
# - On the layer that the loss was trained on, rectification costs the neighbour score one to five
#   points of AUROC under CIDER, and up to nine under OPL. The Mahalanobis score hardly changes.
#   On an earlier layer both can suffer.
# - An AUROC below 50% is no weak score, but one that points the wrong way. Check the scaling first.
#
# ## Exercises
#
# :::{exercise} The short outlier
# :label: ex-detection-short
#
# Let every training feature have the length 1, and let an inlier of that length lie at the angle
# $\varphi$ from its $k$-th neighbour. An outlier has features of length 0. For which $\varphi$ does
# the unscaled neighbour score rank the outlier as the more ordinary of the two? What if the inlier
# has the length $r$, and $\varphi = 0$?
# :::
#
# :::{solution} ex-detection-short
# :class: dropdown
#
# The outlier is at the distance 1 from every training feature, and the inlier at
# $2\sin(\varphi/2)$ from its neighbour. So the order is wrong when $\varphi > 60^\circ$. In the
# second case the inlier's distance is $\lvert r - 1\rvert$, and the order is wrong when $r > 2$,
# although the direction is perfect. Real features vary in length, and then a short outlier also
# finds short training features near it.
# :::
#
# :::{exercise} A score that a linear map cannot change
# :label: ex-detection-invariant
#
# Apply an invertible linear map to the training features and to the queries. Check that the
# Mahalanobis distance stays as it was, if nothing is scaled and the ridge is negligible, and that
# the neighbour distance does not. Why does that make the Mahalanobis score the steadier under ICR?
# :::
#
# :::{solution-start} ex-detection-invariant
# :class: dropdown
# :::
#
# Let $x$ be a query less a class mean. The covariance $\Sigma$ becomes $A\Sigma A^\top$, and the
# two factors $A$ cancel in $(Ax)^\top(A\Sigma A^\top)^{-1}Ax$. ICR is not linear, but it changes
# only the directions in the span of the means, and the covariance takes up what its stretching has
# in common between the classes.

# %%
rng = np.random.default_rng(0)
P = rng.normal(size=(64, 12))  # twelve features that are linearly independent
known, asked, A = X @ P, digits @ P, np.diag(np.geomspace(1, 10, 12))

scores = {
    "Mahalanobis": lambda Q, T: mahalanobis_distance(Q, T, y, ridge=1e-12, normalize=False),
    "neighbour": lambda Q, T: knn_distance(Q, T, normalize=False),
}
for name, f in scores.items():
    ratio = np.median(f(asked @ A, known @ A) / f(asked, known))
    print(f"{name}: the map typically multiplies the distance by {ratio:.2f}")

# %% tags=["checks"]
same = {name: np.allclose(f(asked, known), f(asked @ A, known @ A)) for name, f in scores.items()}
assert same == {"Mahalanobis": True, "neighbour": False}

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} Inside or outside the span?
# :label: ex-detection-span
#
# After ICR, the first ten columns are the classes, and the other 54 are what ICR never touched.
# Predict which part finds the digits better: the lack of a high class coordinate, or the length of
# the rest.
# :::
#
# :::{solution-start} ex-detection-span
# :class: dropdown
# :::
#
# The rest does, by far. A piece of clothing that is hard to name lies between two classes, but
# still in the span of the means. A digit leaves it. So keep those columns, if outliers matter.

# %%
pair = [icr.transform(rows) for rows in (clothes, digits)]
by_classes = auroc(*(-Z[:, :10].max(axis=1) for Z in pair))
by_rest = auroc(*(np.linalg.norm(Z[:, 10:], axis=1) for Z in pair))
print(f"AUROC by the class coordinates: {by_classes:.0%}; by the rest: {by_rest:.0%}")

# %% tags=["checks"]
assert by_rest > by_classes + 0.1

# %% [markdown]
# :::{solution-end}
# :::
