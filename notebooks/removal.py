# %% [markdown]
# (ch-removal)=
# # Removing a class
#
# If each class has a coordinate of its own, can we remove a class by dropping its coordinate? The
# paper {cite:p}`anonymous_rectification` shows this on one picture, and suggests it as a way to
# keep a protected trait out of a decision. We ask two questions. Are the other classes spared? And
# can a model that is trained afterwards still find the class?
#
# The paper promises the first. It also says that a trait's association is eliminated, for
# classifiers that only read the class coordinates. But anyone who passes the features on cannot
# choose the classifier, and needs the second answer too.
#
# **Aims.** To compare four ways of removing a class. To prove when a linear classifier can still
# find it, and to prevent that. To know what removal does not guarantee.
#
# **Prerequisites.** {ref}`ch-icr`; logistic regression. **Time.** About 35 minutes.
#
# ## Four ways
#
# The features $x$ have unit length, and $v$ is the unit mean of the class.
#
# Projection
# : $x \mapsto x - \langle x, v\rangle v$, on the features as they are.
#
# ICR, zeroed
# : The paper's way: rectify, and set the class's coordinate to zero. That is the same projection,
#   after the other means have been made orthogonal to $v$. It is `remove(..., blind=False)`.
#
# ICR, remove
# : The package's default. It also gives the class the same mean as all the rest; we shall see why.
#
# LEACE
# : The affine map that moves the samples least, in the mean square, among those that give the class
#   the same mean as all the rest {cite:p}`belrose2023leace`. It needs no rectification. We use its
#   authors' package, `concept-erasure`.

# %% tags=["parameters"]
embeddings = "fashion_opl"  # names or .npz files, with commas
methods = "projection,icr,blind,leace"  # icr is "ICR, zeroed", and blind is "ICR, remove"
n_classes = 10  # how many classes to remove in turn, evenly spaced among the labels
csv = ""  # a file to write a row for each embedding, class and method to
cache = ""  # a folder that keeps finished embeddings, so that a stopped run resumes

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
import torch
from concept_erasure import LeaceEraser
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from orthoclass import ICR, Rocchio
from orthoclass.experiments.notebook import parameters, plots, stored
from orthoclass.experiments.rectification import report
from orthoclass.experiments.rectification.embeddings import (
    load_embedding,
    load_embeddings,
    measure_each,
)
from orthoclass.experiments.rectification.stages import fitted
from orthoclass.outliers import auroc

given = parameters.collect(globals(), "embeddings methods n_classes csv cache")
chosen, METHODS = parameters.items("methods", methods), ["projection", "icr", "blind", "leace"]
if not set(chosen) <= set(METHODS):
    raise ValueError(f"methods={methods!r} is not valid. Use any of: {', '.join(METHODS)}.")
if not isinstance(n_classes, int) or n_classes < 1:
    raise ValueError(f"n_classes={n_classes!r} is not valid. Use a whole number of at least 1.")

# %% [markdown]
# Every method is fitted on the training rows, and then applied to the training and the test rows.


# %%
def without(j, method, split, icr):
    """Return the training and the test features after class j is removed."""
    X, y, X_test, _ = split
    if method == "projection":
        v = Rocchio().fit(X, y).means_[j]
        return [A - np.outer(A @ v, v) for A in (X, X_test)]
    if method == "leace":
        eraser = LeaceEraser.fit(torch.tensor(X).double(), torch.tensor(y == j).double())
        return [eraser(torch.tensor(A).double()).numpy().astype(X.dtype) for A in (X, X_test)]
    return [icr.remove(A, j, blind=method == "blind") for A in (X, X_test)]


fashion = load_embedding("fashion_opl")
X, y, X_test, y_test = split = fashion.split()
shirt, icr = fashion.class_names.index("Shirt"), ICR().fit(X, y)
no_shirts = {method: without(shirt, method, split, icr) for method in METHODS}

# %% [markdown]
# ## Are the other classes spared?
#
# We removed the shirts from the bundled Fashion-MNIST embedding ({ref}`ch-train`). Now we look at
# each class's score for itself: the inner product of its test images with its own unit mean.

# %%
V = Rocchio().fit(X, y).means_
scores = {
    "Projection": (X_test @ V.T, no_shirts["projection"][1] @ V.T),
    "ICR, remove": (icr.transform(X_test), no_shirts["blind"][1]),
}
own = {
    method: np.array([[S[y_test == j, j].mean() for j in range(10)] for S in pair])
    for method, pair in scores.items()
}
lost = {method: np.delete(before - after, shirt) for method, (before, after) in own.items()}
for method, change in lost.items():
    print(f"{method}: another class's score changes by up to {abs(change).max():.2f}")

# %% tags=["checks"]
assert lost["Projection"].max() > 0.3
assert abs(lost["ICR, remove"]).max() < 0.02

# %% tags=["hide-input"]
fig, axes = plots.subplots(1, 2, figsize=(6.4, 3.4), sharex=True, sharey=True)
for ax, (method, (before, after)) in zip(axes, own.items(), strict=True):
    ax.hlines(fashion.class_names, after, before, color=plots.GREY)
    ax.plot(before, fashion.class_names, "o", color=plots.INK, fillstyle="none", label="before")
    ax.plot(after, fashion.class_names, "x", color=plots.INK, label="shirts removed")
    ax.set(title=method, xlabel="score for its own class", ylim=(9.5, -0.5))
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)
plots.show(
    fig,
    caption="The mean score of each class's test images for their own class. Projecting out the "
    "shirts also takes much of the T-shirts, pullovers and coats. After ICR, the other classes "
    "keep their scores.",
    alt="Two dot plots of ten classes. Under projection four classes move far to the left. Under "
    "ICR only the shirts do.",
)

# %% [markdown]
# **After rectification they are spared, as the paper says.** If another unit mean $u$ has
# $\langle u, v\rangle = c$, projection moves it by $\lvert c\rvert$, and its score for its own
# class falls from 1 to $\langle u - cv, u\rangle = 1 - c^2$. After rectification $c = 0$, so
# zeroing leaves that mean where it is. A single sample still moves, by its own coordinate for the
# removed class, which is large only if it looks like that class. The figure has the default
# `remove`, which shifts the other coordinates a little as well.
#
# ## Can the class still be found?
#
# A *probe* is a classifier that is trained after the removal to tell the class from all others. We
# judge it on the test images by its AUROC, the chance that it ranks a member above a non-member:
# 50% is guessing. The *linear probe* is a logistic regression. The *distance probe* is the simplest
# non-linear one: it ranks by the distance to the class's new mean.


# %%
def probes(Z, member, Z_test, member_test):
    linear = LogisticRegression(class_weight="balanced", max_iter=1000).fit(Z, member)
    scores = {
        "linear_probe": linear.decision_function(Z_test),
        "distance_probe": -np.linalg.norm(Z_test - Z[member].mean(axis=0), axis=1),
    }
    return {name: auroc(s[~member_test], s[member_test]) for name, s in scores.items()}


member, member_test = y == shirt, y_test == shirt
found = pd.DataFrame({m: probes(Z, member, T, member_test) for m, (Z, T) in no_shirts.items()}).T
found.rename(index=report.title, columns=report.title).map("{:.0%}".format)

# %% tags=["checks"]
assert found["linear_probe"][["projection", "icr"]].min() > 0.9
assert abs(found["linear_probe"][["blind", "leace"]] - 0.5).max() < 0.01
assert found["distance_probe"].min() > 0.9

# %% [markdown]
# **Zeroing the coordinate hides the shirts from neither probe. `remove` and LEACE hide them from
# the linear one.** There is an exact criterion for that, a case of a theorem of
# {cite:t}`belrose2023leace`. Theirs covers every linear model that is fitted with a convex loss.
#
# :::{prf:theorem} When a linear probe is blind
# :label: thm-linear-probe
#
# Let the sets $A$ and $B$ have the means $m_A$ and $m_B$, and let
#
# $$
# \begin{aligned}
# L(w, b) ={}& \operatorname*{mean}_{x \in A}\, \log\bigl(1 + e^{-\langle w, x\rangle - b}\bigr) \\
# &+ \operatorname*{mean}_{x \in B}\, \log\bigl(1 + e^{\langle w, x\rangle + b}\bigr)
# \end{aligned}
# $$
#
# be the loss of a logistic regression that weighs the two sets equally. It is least at $w = 0$,
# $b = 0$, where the probe says the same of every sample, exactly when $m_A = m_B$.
# :::
#
# :::{prf:proof}
# The function $t \mapsto \log(1 + e^t)$ is convex, with the slope $1/2$ at 0. So $L$ is convex and
# differentiable, and a point is a minimum exactly when the gradient vanishes there. At $(0, 0)$,
#
# $$
# \frac{\partial L}{\partial b} = -\frac12 + \frac12 = 0,
# \qquad
# \nabla_w L = \frac{m_B - m_A}{2} . \quad\square
# $$
# :::
#
# Projection and zeroing both send the mean of the class to zero. The mean of all the rest is not
# zero, so the probe has something to learn: *this sample has no large coordinate*. To blind it, the
# two means must coincide. `remove` arranges that inside the $k$ class coordinates.
#
# :::{prf:proposition} What `remove` does
# :label: prop-remove
#
# Let $z$ hold a sample's $k$ class coordinates, and let $S$, the mean of $zz^\top$, be invertible.
# Let $\delta \ne 0$ be the mean of class $j$ less the mean of all other samples. Apply
#
# $$
# z \mapsto z - \langle a, z\rangle\,\delta,
# \qquad a = \frac{S^{-1}\delta}{\delta^\top S^{-1}\delta},
# $$
#
# and then set coordinate $j$ to zero. The class now has the same mean as the rest. Of all linear
# maps of $z$ that make coordinate $j$ zero and these two means equal, this one moves the samples
# least, in the mean square.
# :::
#
# :::{prf:proof}
# Since $\langle a, \delta\rangle = 1$, the map sends $\delta$ to zero, and zeroing a coordinate
# keeps it there. All such maps agree in coordinate $j$, and the squared move is a sum over the
# coordinates, so we can take the others one at a time. Any linear map subtracts some
# $\langle c, z\rangle$ from coordinate $i \ne j$, with the mean square $c^\top Sc$. The means agree
# in that coordinate just when $\langle c, \delta\rangle = \delta_i$. By the Cauchy–Schwarz
# inequality, $\delta_i^2 \le (c^\top Sc)(\delta^\top S^{-1}\delta)$, with equality for
# $c = \delta_i a$. $\square$
# :::
#
# The other $d - k$ columns need no change: they lie off the span of the means, so every class has
# the mean zero there. The cell checks the package, which adds a tiny ridge to $S$ and can remove
# several classes at once.

# %% tags=["nbval-ignore-output"]
Z = icr.transform(X)[:, :10]
delta = Z[member].mean(axis=0) - Z[~member].mean(axis=0)
a = np.linalg.solve(Z.T @ Z, delta)
by_hand = Z - np.outer(Z @ a / (a @ delta), delta)
by_hand[:, shirt] = 0

removed = icr.remove(X, shirt)
error = np.abs(removed[:, :10] - by_hand).max()
gap = np.abs(removed[member].mean(axis=0) - removed[~member].mean(axis=0)).max()
print(f"package against formula: {error:.0e}; between the two means: {gap:.0e}")

# %% tags=["checks"]
assert error < 1e-4
assert gap < 1e-10
assert not removed[:, shirt].any()

# %% [markdown]
# ### What is left to find
#
# Equal means are all that `remove` and LEACE give. Both move the shirts to the centre of the other
# classes, where no other class lies. So the distance probe finds them, and so does a
# nearest-neighbour classifier. Even a linear probe can, if its task is to tell the shirts from one
# other class and not from all the rest together.

# %%
rows, coat = {}, fashion.class_names.index("Coat")
pair, pair_test = np.isin(y, [shirt, coat]), np.isin(y_test, [shirt, coat])
for method in ("blind", "leace"):
    Z, T = no_shirts[method]
    votes = KNeighborsClassifier(25).fit(Z, member).predict_proba(T)[:, 1]
    one_rival = probes(Z[pair], member[pair], T[pair_test], member_test[pair_test])
    rows[report.title(method)] = {
        "25 neighbours": auroc(votes[~member_test], votes[member_test]),
        "linear, shirts or coats": one_rival["linear_probe"],
    }
pd.DataFrame(rows).T.map("{:.0%}".format)

# %% tags=["checks"]
assert pd.DataFrame(rows).min(axis=None) > 0.9

# %% [markdown]
# :::{warning}
# `remove` guarantees that the class's coordinate is zero, and that on the training rows no linear
# model with a convex loss tells the class from all the rest. On other rows the two means agree only
# as far as those rows resemble the training rows, in the proportions of the classes too. A
# non-linear model finds the class easily. So neither `remove` nor LEACE gives privacy, or makes a
# model forget.
# :::
#
# ## Every class in turn
#
# Are the shirts typical? We repeat the measurement for each class, and add the damage to its
# *neighbours*, the two classes whose means were nearest to $v$. *Moved* is the mean distance by
# which the removal moves their test samples. *Recall* is the share of those that the Rocchio
# classifier of the remaining classes gets right. The parameters steer this run.


# %%
def damage(before, after, y, y_test, j, near):
    """`recall` keeps the classifier from before the removal, and `recall_refitted` fits it anew."""
    measures = {"moved": np.linalg.norm(after[1] - before[1], axis=1)}
    for name, Z in {"recall": before[0], "recall_refitted": after[0]}.items():
        measures[name] = Rocchio().fit(Z[y != j], y[y != j]).predict(after[1]) == y_test
    groups = {"near": np.isin(y_test, near), "far": ~np.isin(y_test, [j, *near])}
    return {f"{g}_{m}": float(measures[m][groups[g]].mean()) for m in measures for g in groups}


def removal(embedding, methods, n_classes):
    X, y, X_test, y_test = split = embedding.split(np.float32)
    V, names, rows = Rocchio().fit(X, y).means_, embedding.class_names, []
    if len(V) < 4:
        raise ValueError(f"{embedding.name} has {len(V)} classes. This run needs at least four.")
    start, icr = {"nothing": [X, X_test]}, None
    if {"icr", "blind"} & set(methods):
        icr = fitted(ICR(), X, y)
        start["icr, kept"] = [icr.transform(X), icr.transform(X_test)]
    for j in np.unique(np.arange(n_classes) * len(V) // n_classes):
        near = [i for i in np.argsort(-V @ V[j]) if i != j][:2]
        for method in [*start, *methods]:
            before = start["icr, kept" if method in ("icr, kept", "icr", "blind") else "nothing"]
            after = before if method in start else without(j, method, split, icr)
            row = {"removed": names[j], "neighbours": ", ".join(names[i] for i in near)}
            row |= {"cosine": float(np.mean(V[near] @ V[j])), "method": method}
            row |= probes(after[0], y == j, after[1], y_test == j)
            rows.append(row | damage(before, after, y, y_test, j, near))
    return rows


loaded = load_embeddings(embeddings)
live = measure_each(loaded, removal, cache, methods=chosen, n_classes=n_classes)

# %% tags=["hide-input"]
if csv:
    stored.write_run(csv, live, stored.command("removal", given), [e.data for e in loaded])
columns = ["linear_probe", "distance_probe", "near_moved", "near_recall"]
for name, rows in live.groupby("embedding", sort=False):
    means = rows.groupby("method", sort=False)[columns].mean()
    plots.show_table(
        report.by_measure(means.reset_index(), "method", columns, digits=0),
        f"{report.title(name)}: means over the removed classes. AUROC and recall in percent.",
    )

ours, provenance = report.stored_rows("removal")
if (embeddings, chosen, n_classes) == ("fashion_opl", METHODS, 10):
    again = ours.query("embedding == 'fashion_opl'").groupby("method")[columns].mean()
    assert abs(again - means.loc[again.index]).max(axis=None) < 0.01  # the stored run, below
    assert abs(means["linear_probe"]["blind"] - 0.5) < 0.01 < 0.9 < means["distance_probe"].min()
    assert abs(means["near_recall"]["blind"] - means["near_recall"]["icr, kept"]) < 0.005
    assert means["near_recall"]["projection"] < means["near_recall"]["leace"]
    assert means["near_recall"]["leace"] < means["near_recall"]["blind"]
    plots.say(
        "The shirts are typical. `remove` blinds the linear probe as LEACE does, and the "
        "neighbours keep the recall that they had after rectification."
    )

# %% [markdown]
# ## On CIFAR-100
#
# Does the same hold with a hundred classes? A stored run removes every ninth class from the
# features of the ResNet-9 with OPL ({ref}`ch-train`). One of them is the paper's hamster.

# %% tags=["remove-input"]
hundred = ours.query("embedding == 'resnet9_cifar100_opl'")
plots.show_table(
    report.by_measure(hundred, "method", ["linear_probe", "distance_probe", "near_moved"]),
    f"Mean ± deviation over {hundred['removed'].nunique()} removed classes. AUROC in percent.",
)
mean = hundred.groupby("method", sort=False).mean(numeric_only=True)
recalls = {"near_recall": "classifier kept", "near_recall_refitted": "classifier fitted again"}
plots.show_table(
    mean[list(recalls)]
    .map(report.number)
    .rename(index=report.title, columns=recalls)
    .rename_axis(None),
    "The neighbours' recall (%).",
)
linear, kept, refitted = (mean[name] for name in ("linear_probe", *recalls))
assert min(linear["icr"], linear["projection"], mean["distance_probe"].min()) > 0.85
assert abs(linear[["leace", "blind"]] - 0.5).max() < 0.01
hamster = hundred.query("removed == 'hamster'").set_index("method")
assert hamster["near_recall"]["icr"] == hamster["near_recall"]["icr, kept"]
assert kept["icr"] == kept["icr, kept"]
assert kept["nothing"] - refitted["projection"] < (kept["nothing"] - kept["projection"]) / 2
plots.say(
    "**It does.** Projection takes the neighbours' recall from "
    f"{report.number(kept['nothing'])}% to {report.number(refitted['projection'])}%, and to "
    f"{report.number(kept['projection'])}% if the classifier is not fitted again. Zeroing costs "
    "them nothing, since their means have next to nothing in that coordinate. "
    f"After zeroing, the linear probe still has {report.number(linear['icr'])}%. "
    f"After `remove` it has {report.number(linear['blind'])}%, and the distance probe "
    f"{report.number(mean['distance_probe']['blind'])}%. Projecting out the hamster takes the "
    f"recall of its neighbours ({hamster['neighbours'].iloc[0]}) from "
    f"{hamster['near_recall']['nothing']:.0%} to "
    f"{hamster['near_recall_refitted']['projection']:.0%}, or without a new fit to "
    f"{hamster['near_recall']['projection']:.0%}. After ICR they keep their "
    f"{hamster['near_recall']['icr']:.0%}.\n\n{provenance}"
)

# %% [markdown]
# ## What to remember
#
# - Projecting out a class damages the classes near it. After rectification the other classes are
#   left alone, as the paper says.
# - A class whose coordinate is only zeroed is easy to find: it is the one with nothing left.
# - A logistic regression learns nothing exactly when the class and the rest have the same mean.
#   `remove` arranges that, as LEACE does, and also leaves the coordinate at zero.
# - A non-linear probe still finds the class, after either.
#
# ## Exercises
#
# :::{exercise} The coordinate comes back
# :label: ex-removal-back
#
# Suppose that rectification is perfect: every sample of class $j$ is the unit vector $e_j$, for
# $j = 1, \dots, k$. Zero coordinate 1. Show that an affine function of what is left gives the
# removed coordinate exactly. What does that say about more compact classes?
# :::
#
# :::{solution} ex-removal-back
# :class: dropdown
#
# Every sample has $x_1 + \dots + x_k = 1$, so $x_1 = 1 - x_2 - \dots - x_k$. One-hot coordinates
# are redundant, and any one of them follows from the others. The nearer an embedding comes to the
# paper's ideal, the less zeroing hides.
# :::
#
# :::{exercise} An eraser in three lines
# :label: ex-removal-eraser
#
# Let $\delta = m_A - m_B$, let $\mu$ be the mean of all samples, and let $a$ be any vector with
# $\langle a, \delta\rangle = 1$. Show that
# $x \mapsto x - \langle a, x - \mu\rangle\,\delta$ gives $A$ and $B$ the same mean. Apply it to the
# shirts with two choices: $a$ along $\delta$, and $a$ along $\Sigma^{+}\delta$, where $\Sigma$ is
# the covariance and $\Sigma^{+}$ its pseudo-inverse, which inverts the eigenvalues that are not
# zero. The second is LEACE. Which moves the samples less?
# :::
#
# :::{solution-start} ex-removal-eraser
# :class: dropdown
# :::
#
# The difference of the means becomes $\delta - \langle a, \delta\rangle\delta = 0$. The mean square
# of the move is $\lVert\delta\rVert^2 a^\top\Sigma a$. The range of $\Sigma$ is the span of the
# centred samples, and holds $\delta$, a difference of two of their averages. So
# $\langle a, \delta\rangle$ is the inner product of $\Sigma^{1/2}a$ and $(\Sigma^{+})^{1/2}\delta$.
# By the Cauchy–Schwarz inequality,
# $1 = \langle a, \delta\rangle^2 \le (a^\top\Sigma a)(\delta^\top\Sigma^{+}\delta)$, with equality
# for $a$ along $\Sigma^{+}\delta$.

# %%
delta, table = X[member].mean(axis=0) - X[~member].mean(axis=0), {}
for name, a in {"along δ": delta, "LEACE": np.linalg.pinv(np.cov(X.T)) @ delta}.items():
    erased = X - np.outer((X - X.mean(axis=0)) @ a / (a @ delta), delta)
    table[name] = {
        "linear probe's AUROC": probes(erased, member, erased, member)["linear_probe"],
        "root mean square move": np.sqrt(np.mean(np.sum((erased - X) ** 2, axis=1))),
    }
pd.DataFrame(table).round(2)

# %% tags=["checks"]
blind, move = pd.DataFrame(table).to_numpy()
assert (blind == 0.5).all()
assert move[1] < move[0]

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} Remove every class
# :label: ex-removal-all
#
# Remove all ten classes, which leaves only what lies off the span of the means. Predict whether the
# linear probe can then find the shirts, and whether a nearest-neighbour classifier can still name
# the classes. Then run both.
# :::
#
# :::{solution-start} ex-removal-all
# :class: dropdown
# :::
#
# Every class now has the mean zero, so the linear probe is blind. But each class varies about its
# mean in directions of its own, and nearest neighbours do far better than the 10% of guessing.

# %%
rest, rest_test = (icr.remove(A, range(10)) for A in (X, X_test))
accuracy = KNeighborsClassifier().fit(rest, y).score(rest_test, y_test)
linear = probes(rest, member, rest_test, y_test == shirt)["linear_probe"]
print(f"the linear probe's AUROC: {linear:.0%}; the nearest neighbours' accuracy: {accuracy:.0%}")

# %% tags=["checks"]
assert linear == 0.5
assert accuracy > 0.5

# %% [markdown]
# :::{solution-end}
# :::
