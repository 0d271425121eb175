# %% [markdown]
# (ch-rectified)=
# # Tables 3 and 4: rectifying real embeddings
#
# Does rectification make the class means of a real embedding orthogonal, and what does that cost?
# The paper {cite:p}`anonymous_rectification` reports, for CIFAR-100, that each round of ICR divides
# the mean |cos| by about ten, while compactness and accuracy stay about the same. We repeat those
# tables, and its Tables 8 to 11 for CIFAR-10, on the paper's ResNet-9. We also measure three things
# that it does not: the means of the *test* set, the lift, and a linear map as a control.
#
# **Aims.** To see which of these results hold, and on which embeddings. To test our explanation of
# a slow run. To track down an accuracy that falls when it should not.
#
# **Prerequisites.** {ref}`ch-icr`, {ref}`ch-dcr` and {ref}`ch-dependent-means`. **Time.** About 35
# minutes.
#
# ## The measurement
#
# We scale the features to unit length, fit a map on the training rows, and apply it to the training
# and the test rows. Then we measure the class means of both, and fit a classifier on the rectified
# training rows. Here is all of that for five rounds of ICR, on the bundled Fashion-MNIST embedding.

# %% tags=["parameters"]
embeddings = "fashion_opl,fashion_cider"  # names or .npz files, with commas
n_iter = 5  # the rounds of ICR
C = 1.0  # the inverse of the logistic regression's penalty
csv = ""  # a file to write two rows for each embedding and stage to
causes_csv = ""  # a file for the experiment on what sets the rate
cache = ""  # a folder that keeps finished embeddings, so that a stopped run resumes

# %% tags=["hide-input"]
import copy

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from orthoclass import ICR, Rocchio, compactness, orthogonality
from orthoclass.experiments.notebook import parameters, plots, stored
from orthoclass.experiments.rectification import report
from orthoclass.experiments.rectification.embeddings import (
    load_embedding,
    load_embeddings,
    measure_each,
)
from orthoclass.experiments.rectification.stages import fitted, geometry, stages, top

given = parameters.collect(globals(), "embeddings n_iter C csv causes_csv cache")

# %%
fashion = load_embedding("fashion_opl")
X, y, X_test, y_test = fashion.split()

icr = ICR(5, lift=False).fit(X, y)
Z, Z_test = icr.transform(X), icr.transform(X_test)
cosines = [orthogonality(Z, y), orthogonality(Z_test, y_test)]
accuracy = Rocchio().fit(Z, y).score(Z_test, y_test)
print(f"mean |cos|: {cosines[0]:.4f} (training), {cosines[1]:.4f} (test); accuracy {accuracy:.1%}")

# %% [markdown]
# The tables do the same at every *stage*. "DCR" and "ICR 3" (three rounds) are the paper's methods,
# with no lift. The lifted rows appear when the package would lift, and "linear" is the map of
# {prf:ref}`prop-linear-control`. Two classifiers are fitted anew at each stage: `Rocchio`, which
# the paper calls NN, and a logistic regression, which it calls Smax. Each has a
# {term}`top-1 and top-5 accuracy`. A third, `stale`, is the regression from before rectification,
# which we do not fit again; the last section needs it.


# %%
def rectified(embedding, n_iter, C):
    X, y, X_test, y_test = embedding.split()
    logistic, rows = LogisticRegression(C=C, max_iter=1000, warm_start=True), []
    for stage, (Z, Z_test) in stages(X, y, [X, X_test], range(1, n_iter + 1)):
        logistic.fit(np.float32(Z), y)
        if stage == "before":
            stale = copy.deepcopy(logistic)
        classifiers = {"rocchio": Rocchio().fit(Z, y), "logistic": logistic, "stale": stale}
        for part, A, labels in [("train", Z, y), ("test", Z_test, y_test)]:
            row = {"d": X.shape[1], "stage": stage, "part": part, "n": len(A)} | geometry(A, labels)
            V = Rocchio().fit(A, labels).means_
            row["least_singular_value"] = np.sqrt(max(np.linalg.eigvalsh(V @ V.T)[0], 0))
            for name, classifier in classifiers.items():
                shares = top(classifier.decision_function(np.float32(A)), labels)
                row |= {f"{name}_{key}": share for key, share in shares.items()}
            rows.append(row)
    return rows


loaded = load_embeddings(embeddings)
live = measure_each(loaded, rectified, cache, n_iter=n_iter, C=C)

# %% tags=["checks"]
if "fashion_opl" in parameters.items("embeddings", embeddings) and n_iter >= 5:
    fifth = live.query("embedding == 'fashion_opl' and stage == 'ICR 5'")
    assert np.allclose(fifth["orthogonality"], cosines)
    assert np.isclose(fifth["rocchio_top1"].iloc[-1], accuracy)

# %% tags=["hide-input"]
if csv:
    stored.write_run(csv, live, stored.command("rectified", given), [e.data for e in loaded])
ACCURACIES = ["rocchio_top1", "rocchio_top5", "logistic_top1", "logistic_top5"]


def show_stages(name, rows, test_measures, theirs=None):
    """The training set's geometry, and some measures of the test set."""
    parts = {"train": ["orthogonality", "compactness"], "test": ["orthogonality", *test_measures]}
    tables = {
        part: report.by_measure(rows[rows["part"] == part], "stage", measures, theirs)
        for part, measures in parts.items()
    }
    plots.show_table(pd.concat(tables, axis=1), report.title(name))


# The last digit of a logistic regression depends on the machine, so the default leaves it out.
bundled = all(e.name.startswith("fashion_") for e in loaded) and not csv
for name, rows in live.groupby("embedding", sort=False):
    show_stages(name, rows, ACCURACIES[:1] if bundled else ACCURACIES)

# %% [markdown]
# To run this on two files of features from {ref}`ch-train`, `opl.npz` and `cider.npz`:
#
# ```bash
# papermill notebooks/rectified.ipynb out.ipynb -p embeddings opl.npz,cider.npz -p csv rectified.csv
# ```
#
# ## The main result: OPL on CIFAR-100
#
# We ran this notebook on the features of four ResNet-9s, and stored the results. They have the
# paper's width and $d = 1024$, and one seed each, but we trained them for at most 14 of its 120
# epochs ({ref}`ch-train`). In each table, the paper's figures are in square brackets.

# %% tags=["remove-input"]
everything, provenance = report.stored_rows("rectified_resnet9")
MAIN, OPL, CIDER = "resnet9_cifar100_opl", "resnet9_cifar10_opl", "resnet9_cifar10_cider"
CIDER_100, LOOSER = "resnet9_cifar100_cider", "resnet9_cifar10_cider_pooled_cider"
ROUNDS = ["before", *(f"ICR {i}" for i in range(1, 6))]
MEASURES = {"train": ["orthogonality", "compactness"], "test": ["logistic_top1", "rocchio_top1"]}


def printed(dataset, loss):
    return report.paper(dataset, loss, [3, 4, 8, 9, 10, 11, 13, 14]).query("d == 1024")


def beside_the_paper(name, which="Tables 8 and 9"):
    """Show the paper's tables for a network, and return its training and its test rows."""
    rows, theirs = everything.query("embedding == @name"), printed(*report.FAMILIES[name][1:])
    parts = {part: [table[table["part"] == part] for table in (rows, theirs)] for part in MEASURES}
    tables = {p: report.by_measure(a, "stage", MEASURES[p], b) for p, (a, b) in parts.items()}
    plots.show_table(pd.concat(tables, axis=1), f"{report.title(name)} [{which}].")
    return (rows.set_index("stage") for rows, _ in parts.values())


fit, held = beside_the_paper(MAIN, "Tables 3 and 4")
cos, compact = fit["orthogonality"], fit["compactness"]
factor = (cos["before"] / cos["ICR 5"]) ** (1 / 5)
moved = held.loc["ICR 5", ACCURACIES] - held.loc["before", ACCURACIES]
assert 4 < factor < 0.6 * report.paper_gains()["cifar100", "opl"]
assert 0 < moved["logistic_top1"] < 0.005 < moved["rocchio_top1"]
their_compactness = printed("cifar100", "opl").set_index("stage")["compactness"].dropna()
their_loss = their_compactness["before"] - their_compactness["ICR 5"]
assert compact["before"] - compact["ICR 5"] > 3 * their_loss
plots.say(
    f"**The means become orthogonal, and the accuracy is kept.** Five rounds take the mean |cos| "
    f"from {cos['before']:.3f} to {cos['ICR 5']:.0e}. The regression gains "
    f"{report.number(moved['logistic_top1'])} points, and Rocchio "
    f"{report.number(moved['rocchio_top1'])}. But a round divides the mean |cos| by {factor:.1f} "
    f"on average, where the paper has {report.paper_gains()['cifar100', 'opl']:.1f}, and "
    f"compactness falls from {compact['before']:.3f} to {compact['ICR 5']:.3f}, further than the "
    f"paper's. A later section asks why.\n\n{provenance}"
)

# %% [markdown]
# ## With CIDER on CIFAR-100
#
# For this network, our copy of the paper has the regression's test accuracies, but lacks Rocchio's
# and the row of Table 3.

# %% tags=["remove-input"]
fit, held = beside_the_paper(CIDER_100, "Table 4")
cos, compact = fit["orthogonality"], fit["compactness"]
moved = held.loc["ICR 5", ACCURACIES] - held.loc["before", ACCURACIES]
their_top1 = (
    printed("cifar100", "cider").query("part == 'test'").set_index("stage")["logistic_top1"]
)
assert 3 < report.factor(cos[ROUNDS]) < factor
assert compact["before"] - compact["ICR 5"] > 0.08
assert -0.005 < moved["logistic_top1"] < 0 < moved["rocchio_top1"] < 0.005
assert abs(their_top1["ICR 5"] - their_top1["before"]) < 0.0005
assert cos["lifted ICR 5"] > cos["ICR 5"] / 2
plots.say(
    "**Here too the means become orthogonal, and the accuracy is nearly kept.** Five rounds take "
    f"the mean |cos| from {cos['before']:.3f} to {cos['ICR 5']:.0e}. The regression loses "
    f"{report.number(-moved['logistic_top1'])} points, where the paper's ends as it began, and "
    f"Rocchio gains {report.number(moved['rocchio_top1'])}. These classes start out wider than "
    f"OPL's, and spread more: compactness falls from {compact['before']:.3f} to "
    f"{compact['ICR 5']:.3f}. The means are nearly dependent, with a least singular value of "
    f"{fit['least_singular_value']['before']:.3f}, so the package would lift them. But that helps "
    "little here: it supplies one direction, and these means probably lack several."
)

# %% [markdown]
# ## The paper's fast run: OPL on CIFAR-10
#
# Here the paper's ICR brings the mean |cos| below $10^{-11}$ in five rounds, and costs neither
# compactness nor top-1 accuracy.

# %% tags=["remove-input"]
fit, held = beside_the_paper(OPL)
cos, compact = fit["orthogonality"], fit["compactness"]
factor = report.factor(cos[ROUNDS])
moved = held.loc["ICR 5", ACCURACIES] - held.loc["before", ACCURACIES]
assert held.loc["before", ACCURACIES].filter(like="top5").between(0.972, 0.982).all()
assert factor > report.paper_gains()["cifar10", "opl"]
assert cos["ICR 5"] > cos["ICR 4"] / 2
assert abs(compact["ICR 5"] - compact["before"]) < 0.001
assert abs(moved.filter(like="top1")).max() < 0.0005
plots.say(
    f"**It reproduces, and ours is faster still.** A round divides the mean |cos| by about "
    f"{round(factor, -2):.0f}, where the paper has {report.paper_gains()['cifar10', 'opl']:.0f}. "
    f"The fourth reaches rounding error, {cos['ICR 5']:.0e}. But our means start far nearer to "
    "orthogonal than the paper's, so ICR has little to do. "
    f"Compactness stays at {compact['ICR 5']:.3f}, and top-1 accuracy stays as it was. Top-5 "
    f"accuracy changes by {report.between(moved.filter(like='top5'))} points, but starts about two "
    "below the paper's."
)

# %% [markdown]
# ## The paper's slow run: CIDER on CIFAR-10
#
# With CIDER, the paper's ICR is slow, and costs compactness and accuracy.
# {ref}`ch-dependent-means` gave an explanation: CIDER puts the means at a simplex, where they are
# linearly dependent. It makes two predictions for our ResNet-9. The paper's ICR should be slow
# there too. And the lift should mend it: that adds one vector to all features, which makes the
# means independent and, from a simplex, nearly orthogonal at once.

# %% tags=["remove-input"]
fit, held = beside_the_paper(CIDER)
cos, sigma = fit["orthogonality"], fit["least_singular_value"]["before"]
factor = (cos["before"] / cos["ICR 5"]) ** (1 / 5)
assert sigma < 0.01
assert factor < 3
assert cos["lifted ICR 5"] < 1e-10
assert fit["compactness"]["ICR 5"] < fit["compactness"]["before"] - 0.02
assert fit["compactness"]["lifted ICR 5"] >= fit["compactness"]["before"]
assert abs(held["rocchio_top1"]["lifted ICR 5"] - held["rocchio_top1"]["before"]) < 0.0005
plots.say(
    f"**Both predictions hold.** The means are all but dependent: their least singular value is "
    f"{sigma:.3f}, where orthogonal means have 1. A round of the paper's ICR divides their mean "
    f"|cos| by only {factor:.1f}, and the classes lose compactness. The lift and five rounds "
    f"together bring it to {cos['lifted ICR 5']:.0e}, and neither compactness nor top-1 accuracy "
    "falls."
)

# %% [markdown]
# But our run suffers less than the paper's. Its classes start out more compact, and that may be
# why. To find out, we trained three new heads on the same convolutions, and stopped them earlier,
# with classes a little less compact than the paper's.

# %% tags=["remove-input"]
simplex = everything[everything["embedding"].str.contains("cifar10_cider")]
paper_rows = printed("cifar10", "cider").assign(embedding="the paper", seed=0)
both = pd.concat([simplex, paper_rows])
table = report.gains(both).set_index(["embedding", "seed"])
rocchio = both.query("part == 'test'").set_index(["stage", "embedding", "seed"])["rocchio_top1"]
table["Rocchio"] = rocchio["ICR 5"] - rocchio["before"]
table["Rocchio, lifted"] = rocchio["lifted ICR 5"] - rocchio["before"]
plots.show_table(
    report.by_measure(
        table.reset_index(),
        "embedding",
        ["compactness", "compactness_after", "factor", "Rocchio", "Rocchio, lifted"],
    ),
    "Five rounds of ICR after CIDER on CIFAR-10. The last two columns are changes of test "
    "accuracy, in points.",
)
plots.say(stored.read_run("heads_resnet9_cifar10_cider").describe())
columns = ["compactness", "compactness_after", "factor"]
assert (table.loc[LOOSER, columns].max() < table.loc[CIDER, columns].min()).all()
assert (table.loc[LOOSER, columns].mean() < table.loc["the paper", columns].mean()).all()
assert (table.loc["the paper", columns].mean() < table.loc[CIDER, columns].mean()).all()
assert abs(table.loc[LOOSER, "Rocchio"] - table.loc["the paper", "Rocchio"].item()).max() < 0.01
assert abs(table["Rocchio, lifted"]).max() < 0.002

# %% [markdown]
# **The looser heads have the paper's symptoms at about the paper's size**, and the paper's
# compactness and factor lie between theirs and the full network's. So our network's very compact
# classes are probably what spared it, though the loosest classes do not suffer most. With
# the lift, Rocchio keeps its accuracy in every case. We do not have the paper's features, but the
# same cause is very likely there.
#
# ## What sets the rate?
#
# Here are the ResNet-9s round by round.

# %% tags=["remove-input"]
ours = everything.query("embedding != @LOOSER")


def round_by_round(names, caption, alt):
    fig, axes = plots.subplots(1, 2, figsize=(6.4, 3.6), sharey=True)
    for ax, name in zip(axes, names, strict=True):
        rows = ours[ours["embedding"] == name]
        cosines = rows.pivot(index="stage", columns="part", values="orthogonality")
        theirs = printed(*report.FAMILIES[name][1:]).query("part == 'train'").set_index("stage")
        lines = ax.semilogy(cosines["train"].loc[ROUNDS].to_numpy(), **plots.class_style(0))[:1]
        lines += ax.semilogy(cosines["test"].loc[ROUNDS].to_numpy(), **plots.class_style(1))[:1]
        known = theirs.reindex(index=ROUNDS, columns=["orthogonality"]).to_numpy(float)
        lines += ax.semilogy(known, "x--", color=plots.INK)
        ax.set(title=report.title(name), xlabel="round of ICR", xticks=range(6))
    axes[0].set(ylabel="mean |cos|")
    labels = ["training means", "test means", "the paper (training)"]
    fig.legend(lines, labels, loc="outside upper center", ncols=3)
    plots.show(fig, caption=caption, alt=alt)


round_by_round(
    [MAIN, CIDER_100],
    "CIFAR-100. The training means gain at a steady rate, though with OPL a slower one than the "
    "paper's. The test means stop within three rounds. We lack the paper's curve for CIDER.",
    "Two panels with a logarithmic axis. On the left, two curves fall along straight lines while a "
    "third levels off. On the right, one falls less steeply and one levels off.",
)
round_by_round(
    [OPL, CIDER],
    "CIFAR-10, for comparison. After OPL, ICR is very fast on the training means. After CIDER it "
    "is slow. Both hold for our ResNet-9s and for the paper's.",
    "On the left, curves fall by many powers of ten. On the right, none falls by much "
    "more than two.",
)

# %% tags=["remove-input"]
gains, their_gains = report.gains(ours), report.paper_gains()
plots.show_table(
    report.by_measure(
        gains, "embedding", ["factor", "test_cosine", "compactness", "compactness_after"]
    ),
    "Five rounds of ICR. A round divides the training means' mean |cos| by the factor.",
)
assert gains["test_cosine"].between(0.009, 0.025).all()
plots.say(
    f"With OPL, the paper's factor is {their_gains['cifar100', 'opl']:.1f} on CIFAR-100, where "
    f"compactness goes from {their_compactness['before']:.3f} to {their_compactness['ICR 5']:.3f}. "
    f"On CIFAR-10 it is {their_gains['cifar10', 'opl']:.0f} with OPL, and "
    f"{their_gains['cifar10', 'cider']:.1f} with CIDER."
)

# %% [markdown]
# Why is our run with OPL on CIFAR-100 slower than the paper's, and why does it lose more
# compactness? We have two suspects. Our classes are more spread out, and {prf:ref}`thm-icr-rate`
# shows for two classes that the spread sets the rate. And some of our means are nearly parallel, so
# that ICR must pull their classes far apart. We can test both by changing the training rows. First
# we shrink every class towards its mean. Then we keep only classes whose means have cosines below ½
# with one another, and as a control the same number of random classes.


# %%
def causes(embedding, n_iter):
    X, y, _, _ = embedding.split()
    means, V = pd.DataFrame(X).groupby(y).transform("mean").to_numpy(), Rocchio().fit(X, y).means_
    apart = []
    for j in range(len(V)):
        apart += [j] if len(apart) < 2 or (V[apart] @ V[j] < 0.5).all() else []
    random = np.random.default_rng(0).permutation(len(V))[: len(apart)]

    cases = {f"spread × {s}": (normalize(means + s * (X - means)), y) for s in (1, 0.7, 0.5)}
    for name, kept in {"means apart": apart, "random classes": random}.items():
        cases[name] = X[np.isin(y, kept)], y[np.isin(y, kept)]
    rows = []
    for case, (A, labels) in cases.items():
        icr = fitted(ICR(n_iter, lift=False), A, labels)
        row = {"case": case, "classes": len(icr.classes_), "compactness": compactness(A, labels)}
        row["compactness_after"] = compactness(icr.transform(A), labels)
        rows.append(row | {"factor": report.factor(icr.orthogonality_)})
    return rows


# %% tags=["hide-input"]
def show_causes(rows):
    for name, one in rows.groupby("embedding", sort=False):
        one = one.assign(case=one["case"] + one["classes"].map(" ({} classes)".format))
        measures = ["compactness", "compactness_after", "factor"]
        plots.show_table(report.by_measure(one, "case", measures), f"{report.title(name)}.")


if causes_csv:
    rows = measure_each(loaded, causes, cache, n_iter=n_iter)
    stored.write_run(causes_csv, rows, stored.command("rectified", given), [e.data for e in loaded])
    show_causes(rows)

# %% tags=["remove-input"]
cases, made = report.stored_rows("causes")
show_causes(cases)
cases = cases.set_index(["embedding", "case"])
found, with_cider = cases.loc[MAIN], cases.loc[CIDER_100, "factor"]
assert with_cider["spread × 1"] < with_cider["spread × 0.7"] < with_cider["spread × 0.5"]
assert with_cider["random classes"] < with_cider["means apart"] < 1.5 * with_cider["random classes"]
rate, lost = found["factor"], found["compactness"] - found["compactness_after"]
assert abs(found["compactness"]["spread × 0.7"] - their_compactness["before"]) < 0.001
assert rate["spread × 1"] < rate["spread × 0.7"] < 0.75 * their_gains["cifar100", "opl"]
assert rate["means apart"] > max(their_gains["cifar100", "opl"], 1.5 * rate["random classes"])
assert lost["means apart"] < lost["random classes"] / 3
plots.say(
    "**Both matter, and the spread alone does not explain the gap.** With OPL's classes as compact "
    f"as the paper's, the factor is {rate['spread × 0.7']:.1f}, still short of its "
    f"{their_gains['cifar100', 'opl']:.1f}. Classes whose means lie apart reach "
    f"{rate['means apart']:.1f} with no shrinking, and keep their compactness, where random ones "
    f"have {rate['random classes']:.1f}. More rounds make up for a slower rate. But no round gives "
    "back the compactness that close classes lose as they are pulled apart. With CIDER both "
    f"changes help too, but keeping distant classes helps less than with OPL.\n\n{made}"
)

# %% [markdown]
# **The test means stop at a mean |cos| of 0.01 or 0.02**, once the training means are near
# orthogonal. A mean of new images has a sampling error of its own, which no map can know
# ({ref}`ex-icr-held-out`). And it includes the images that the network mistakes, which pull it
# towards other classes.
#
# ## Is accuracy kept?
#
# The first table has the test accuracies before rectification. The others show how they change
# after ICR, after DCR and after the linear control.

# %% tags=["remove-input"]
test = ours.query("part == 'test'").set_index(["embedding", "seed", "stage"])
change = (test[ACCURACIES] - test[ACCURACIES].xs("before", level="stage")).reindex(test.index)
plots.show_table(
    report.by_measure(test.xs("before", level="stage").reset_index(), "embedding", ACCURACIES),
    "Test accuracy before rectification (%).",
)
for stage in ("ICR 5", "DCR", "linear"):
    rows = change.xs(stage, level="stage").reset_index()
    plots.show_table(
        report.by_measure(rows, "embedding", ACCURACIES), f"{stage}: the change, in points."
    )

mean = change.groupby(["stage", "embedding"]).mean()
logistic, rocchio = (mean[f"{name}_top1"].unstack("stage") for name in ("logistic", "rocchio"))
assert abs(logistic["ICR 5"]).max() < 0.01
assert mean["logistic_top5"]["ICR 5", MAIN] < 0 < logistic["ICR 5"][MAIN]
assert mean["logistic_top5"]["ICR 5", CIDER_100] < logistic["ICR 5"][CIDER_100] < 0
assert (mean.loc[("ICR 5", MAIN), ["rocchio_top1", "rocchio_top5"]] > 0.02).all()
assert -0.005 < rocchio["ICR 5"][CIDER] < 0
assert logistic.loc[[MAIN, CIDER_100]].eval("DCR < `ICR 5` < linear").all()
assert 0 < rocchio["linear"][MAIN] - rocchio["ICR 5"][MAIN] < 0.005
assert 0.025 < rocchio["ICR 5"][CIDER_100] - rocchio["linear"][CIDER_100] < 0.035

# %% [markdown]
# **It is kept on every network, as in the paper**: after ICR, a logistic regression has its top-1
# accuracy to within a point. On CIFAR-100 its top-5 accuracy pays more. The first exercise shows
# one way in which that can happen.
#
# Rocchio, which the paper prefers, is less steady. With OPL on CIFAR-100 it gains, in top-5
# accuracy too, as it does in the paper. There some means start close together, which a regression
# can allow for and a nearest mean cannot. With CIDER it gains a little on CIFAR-100, and loses a
# little on CIFAR-10.
#
# On CIFAR-100, DCR costs more than ICR does. The linear control, a single matrix that also makes
# the means orthogonal, serves the regression at least as well as ICR. With OPL that holds for
# Rocchio too, but with CIDER it leaves Rocchio three points behind ICR.
#
# The folded tables have every measure at every stage, beside the paper's figures. (In its Table 10,
# Rocchio's figures before rectification and after DCR appear to repeat the test set's.)

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show every stage"}
for name, rows in ours.groupby("embedding", sort=False):
    theirs = printed(*report.FAMILIES[name][1:])
    for part in ("train", "test"):
        pair = (table[table["part"] == part] for table in (rows, theirs))
        measures = ["orthogonality", "compactness", *ACCURACIES]
        table = report.by_measure(next(pair), "stage", measures, next(pair))
        plots.show_table(table, f"{report.title(name)}: the {part} set.")

# %% [markdown]
# ## Why does the paper's training accuracy fall?
#
# Tables 11 and 14 of the paper hold a puzzle. After ICR on CIDER's features, the logistic
# regression gets only 86.9% (CIFAR-10) and 82.6% (CIFAR-100) of its own *training* set right. Yet
# Rocchio, a simpler linear classifier, gets 96.5% and 99.9%. And on CIFAR-10 the logistic
# regression gets 92.4% of the *test* set right, which is more than of the training set.
#
# A classifier that was fitted to those very features would hardly do that. But one that was fitted
# *before* the rectification would: ICR moves some classes a long way, out of their old regions. So
# we measured a regression that is not fitted again. We leave out the alignment, which would turn
# the whole space under it.

# %% tags=["remove-input"]
train = ours.query("part == 'train'")
fig, axes = plots.subplots(1, 2, figsize=(6.4, 3.4), sharey=True)
for ax, name in zip(axes, [CIDER_100, CIDER], strict=True):
    rows = train.query("embedding == @name").pivot(index="stage", columns="seed").loc[ROUNDS]
    theirs = printed(*report.FAMILIES[name][1:]).query("part == 'train'").set_index("stage")
    lines = ax.plot(100 * rows["logistic_top1"].to_numpy(float), **plots.class_style(2))[:1]
    lines += ax.plot(100 * rows["stale_top1"].to_numpy(float), **plots.class_style(4))[:1]
    lines += ax.plot(100 * theirs["logistic_top1"][ROUNDS].to_numpy(), "x--", color=plots.INK)
    ax.set(title=report.title(name), xlabel="round of ICR", xticks=range(6))
axes[0].set(ylabel="training accuracy (%)")
fig.legend(
    lines, ["fitted again", "not fitted again", "the paper"], loc="outside upper center", ncols=3
)
plots.show(
    fig,
    caption="The training accuracy of the logistic regression. Fitted again, it hardly falls. "
    "Kept from before rectification, it falls, and so does the paper's.",
    alt="Two panels. In each, one line stays level, and another falls: on the left far below the "
    "dashed line of the paper, and on the right beside it.",
)
last = everything.query("part == 'train' and stage == 'ICR 5'")
plots.show_table(
    report.by_measure(last, "embedding", ["logistic_top1", "stale_top1", "stale_top5"]),
    "Training accuracy after five rounds (%).",
)
cider = ours[ours["embedding"].str.endswith("cider")].set_index(
    ["stage", "part", "embedding", "seed"]
)
fall = (cider.xs("before") - cider.xs("ICR 5"))[["logistic_top1", "stale_top1"]]
assert fall.xs("train")["logistic_top1"].max() < 0.02
assert last.query("embedding == @MAIN")["stale_top1"].item() < 0.95
assert last.query("embedding == @LOOSER")["stale_top1"].between(0.8, 0.869).all()
assert fall["stale_top1"].xs(CIDER, level="embedding").between(0.07, 0.13).all()
assert 1 - last.query("embedding == @CIDER_100")["stale_top1"].item() > 2 * (1 - 0.826)

# %% [markdown]
# **A classifier that was not fitted again would explain the fall**, with no fault in ICR itself.
# On CIFAR-10 such a classifier falls most of the way that the paper's does, and under the looser
# heads a little further. On CIFAR-100 it falls more than twice as far as the paper's.
# One that is fitted again loses little or nothing.
#
# Three things speak against it, and we do not have the authors' code. The paper's section 2 says
# that its regression is fitted on the rectified features. Our old classifier also loses on the test
# set, where the paper's does not. And it loses with OPL on CIFAR-100, where the paper's Table 13
# stays level. So the paper's tables would have to come from different classifiers.
#
# ## Does it carry over to a modern encoder?
#
# We also rectified the heads that {ref}`ch-dimension` trains on DINOv2, a pretrained vision
# transformer. They have three seeds each, and the losses in their authors' forms.

# %% tags=["remove-input"]
modern, provenance = report.stored_rows("rectified_dinov2")
gains = report.gains(modern)
plots.show_table(
    report.by_measure(
        gains, "embedding", ["factor", "test_cosine", "compactness", "compactness_after"]
    ),
    "Heads on DINOv2, under five rounds of ICR: mean ± deviation over the seeds.",
)
test = modern.query("part == 'test'").set_index(["embedding", "seed", "stage"])[ACCURACIES[::2]]
change = (test - test.xs("before", level="stage")).reindex(test.index).reset_index()
change = change[change["stage"].isin(["ICR 5", "DCR", "linear"])]
tables = {m: report.by_column(change, "embedding", "stage", m) for m in ACCURACIES[::2]}
plots.show_table(
    pd.concat(tables, axis=1).rename(columns=report.title), "The change of accuracy, in points."
)
mean = change.groupby(["stage", "embedding"])[ACCURACIES[::2]].mean()
logistic, rocchio = (mean[f"{name}_top1"].unstack("stage") for name in ("logistic", "rocchio"))
assert gains["factor"].between(2, 5).all()
assert (gains["compactness"] - gains["compactness_after"]).min() > 0.09
assert abs(logistic["ICR 5"]).max() < 0.01
assert rocchio["ICR 5"]["dinov2_cifar100_cider"] < -0.01 < 0.02 < rocchio["ICR 5"].max()
assert (rocchio["ICR 5"] > rocchio["linear"]).all()
plots.say(
    "**It does, more slowly.** These classes are more spread out, so a round gains less and "
    "compactness falls further. The regression again keeps its accuracy to within a point. Rocchio "
    "gains with OPL and loses with CIDER, and under both it does better after ICR than after the "
    f"linear control.\n\n{provenance}"
)

# %% [markdown]
# ## What to remember
#
# - If the training means are independent, each round of ICR divides their mean |cos| by a steady
#   factor. Compact classes and means that lie apart both raise it. The test means stop at 0.01 or
#   0.02.
# - A logistic regression that is fitted after the rectification kept its top-1 accuracy on all
#   these embeddings. Top-5 accuracy pays a little. Rocchio gains or loses a few points.
# - CIDER on ten classes ends at a simplex. ICR is slow there, and the lift mends it. On a hundred
#   classes it helps little.
# - Never keep a classifier across a change of its features.
#
# ## Exercises
#
# :::{exercise} Why top-5 pays
# :label: ex-rectified-top5
#
# Let there be $k \ge 5$ classes. Suppose that the network mistakes an image for class $j$ so
# thoroughly that its features are the unit mean $v_j$. Its true class is $l$, and $v_l$ is nearer
# to $v_j$ than any other mean is. Show that Rocchio's top-5 answer is right before rectification.
# What happens after a perfect one, if every score then gets a little independent Gaussian noise, of
# one size?
# :::
#
# :::{solution} ex-rectified-top5
# :class: dropdown
#
# Before, the scores are $\langle v_j, v_i\rangle$, so $j$ comes first and $l$ second. Afterwards
# they are 1 for $j$ and 0 for all others, and the noise alone orders those $k - 1$. So $l$ is among
# the next four with the probability $4/(k-1)$. The cosines between the means recorded which classes
# are alike, and rectification removes just that.
# :::
#
# :::{exercise} Who is lost?
# :label: ex-rectified-stale
#
# Fit `Rocchio` on the bundled OPL embedding, and keep it while you rectify with `align=False`.
# Compute its recall for each class. Is the loss shared evenly? What if you leave `align=True`?
# :::
#
# :::{solution-start} ex-rectified-stale
# :class: dropdown
# :::
#
# It is not shared. The classes that a round takes last turn furthest, and they bear nearly all of
# it. The alignment turns the whole space, so after it the old classifier is of no use at all.

# %%
old = Rocchio().fit(X, y)
versions = {"before": X} | {f"align={a}": ICR(align=a).fit_transform(X, y) for a in (False, True)}
right = pd.DataFrame({name: old.predict(Z) == y for name, Z in versions.items()})
recall = right.groupby(y).mean().set_axis(fashion.class_names)
recall[["before", "align=False"]].round(2)

# %% tags=["checks"]
loss = recall["before"] - recall["align=False"]
assert loss.max() > 10 * loss.median()
assert recall["align=True"].mean() < 0.3

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} Fewer rows to fit
# :label: ex-rectified-fewer
#
# Fit ICR on the first 100, 1,000 and 5,000 training rows of that embedding. Predict how the mean
# |cos| changes on the rows that were fitted, and on the test rows.
# :::
#
# :::{solution-start} ex-rectified-fewer
# :class: dropdown
# :::
#
# On the fitted rows it is small for any number of them: ICR makes the means that it is given
# orthogonal, right or wrong. Only the test rows show that more data gives a better map.

# %%
table = {}
for n in (100, 1000, 5000):
    icr = ICR().fit(X[:n], y[:n])
    table[n] = icr.orthogonality_[-1], orthogonality(icr.transform(X_test), y_test)
pd.DataFrame(table, index=["fitted rows", "test rows"]).T.map("{:.1e}".format)

# %% tags=["checks"]
seen, held = np.array(list(table.values())).T
assert (seen < held / 10).all()
assert held[-1] < held[0]

# %% [markdown]
# :::{solution-end}
# :::
