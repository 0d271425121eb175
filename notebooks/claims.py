# %% [markdown]
# (ch-claims)=
# # An audit: do the claims hold?
#
# The paper on class rectification {cite:p}`anonymous_rectification` makes claims about
# orthogonality, compactness, accuracy and outliers. Do they hold? This page states each claim, sets
# it beside our stored runs on CIFAR, and gives a verdict.
#
# We trained the paper's four ResNet-9s, with a shorter recipe ({ref}`ch-train`). The *looser heads*
# are new last layers for CIDER's on CIFAR-10, with less compact classes ({ref}`ch-rectified`).
# Heads on frozen DINOv2 features ({ref}`ch-dimension`) test only whether the claims *carry over* to
# a modern encoder.
#
# **Aims.** To turn a claim into a number. To say under which conditions it holds.
#
# **Prerequisites.** {ref}`ch-rectified` and {ref}`ch-detection`, which show how each number is
# measured, and how the runs were made. **Time.** About 15 minutes.
#
# ## The evidence
#
# On each embedding we ran five rounds of the paper's ICR, fitted on the training images. We take
# five numbers from each run:
#
# - the *factor* by which a round divides the mean |cos| between the training means, on average
#   over the rounds that stay above rounding error;
# - the change in *compactness*, the mean cosine between a training sample and its class mean;
# - the change in test accuracy of a *logistic* regression, and of the nearest class mean
#   (*Rocchio*), both fitted after the rectification;
# - the change in the *AUROC* with which the distance to the $k$-th nearest training sample finds
#   outliers, averaged over four sets of them.

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

from orthoclass import ICR, Rocchio
from orthoclass.experiments.notebook import plots, stored
from orthoclass.experiments.rectification import report
from orthoclass.experiments.rectification.embeddings import load_embedding

# %%
rectified, _ = report.stored_rows("rectified")
detection, _ = report.stored_rows("detection")
keys = ["embedding", "seed"]


def change(rows, measure, stage="ICR 5"):
    means = rows.groupby(["stage", *keys], sort=False)[measure].mean()
    return means[stage] - means["before"]


train, test = (rectified[rectified["part"] == part] for part in ("train", "test"))
cosines = train.pivot(index=keys, columns="stage", values="orthogonality")
cosines = cosines.loc[change(train, "compactness").index]
rounds = cosines[["before", "ICR 1", "ICR 2", "ICR 3", "ICR 4", "ICR 5"]]
found = pd.DataFrame({"factor": rounds.apply(report.factor, axis=1)}).assign(
    compactness=change(train, "compactness"),
    logistic_top1=change(test, "logistic_top1"),
    rocchio_top1=change(test, "rocchio_top1"),
    auroc=change(detection.query("score == 'knn'"), "auroc"),
)

# %% tags=["checks"]
steady = rounds["ICR 5"] > 1e-10
assert np.allclose(found["factor"][steady] ** 5, (rounds["before"] / rounds["ICR 5"])[steady])

# %% tags=["remove-input"]
plots.show_table(
    report.by_measure(found.reset_index(), "embedding", list(found)),
    "Five rounds of ICR: the factor, and four changes. The last three are in percentage points.",
)
plots.say(
    "Each cell is a mean, ± the deviation where we have three seeds. A dash was not measured."
)

# %% tags=["remove-input"]
MAIN, TEN, SIMPLEX = "resnet9_cifar100_opl", "resnet9_cifar10_opl", "resnet9_cifar10_cider"
CIDER, looser = "resnet9_cifar100_cider", found.loc["resnet9_cifar10_cider_pooled_cider"]
modern = found.loc[["dinov2_cifar100_opl", "dinov2_cifar100_cider"]]
nets = found.droplevel("seed").loc[[MAIN, CIDER, TEN, SIMPLEX]]
factor, compact, logistic, rocchio, auroc = (nets[column] for column in nets)
left = cosines["ICR 5"].xs(0, level="seed")[nets.index]
floor = report.gains(rectified).groupby("embedding")["test_cosine"].mean()[nets.index]
dcr = change(test, "logistic_top1", "DCR").xs(0, level="seed")
lifted = change(test, "rocchio_top1", "lifted ICR 5").filter(like=SIMPLEX)
causes = stored.read_run(f"causes_{MAIN}").table.set_index("case")["factor"]
pooled, _ = report.stored_rows("penultimate")
pooled = pooled.query("embedding.str.contains('cider')")
pooled = {s: change(pooled[pooled["score"] == s], "auroc") for s in ("knn", "mahalanobis")}
steadier = change(detection.query("score == 'mahalanobis'"), "auroc")[[CIDER, SIMPLEX]]
their_factor = report.paper_gains()
their_compact = report.paper("cifar100", "opl", [3]).query("d == 1024").set_index("stage")
their_loss = their_compact["compactness"]["before"] - their_compact["compactness"]["ICR 5"]
theirs = report.paper("cifar10", "cider", [8]).query("d == 1024").set_index("stage")
theirs = theirs["orthogonality"]

assert left.max() < 0.001 < 0.009 < floor.min()
assert 0.4 < factor[MAIN] / their_factor["cifar100", "opl"] < 0.6
assert factor[TEN] > their_factor["cifar10", "opl"]
assert abs(compact[TEN]) < 0.001
assert 3.5 < -compact[MAIN] / their_loss < 4.5
assert abs(found["logistic_top1"]).max() < 0.01
assert dcr[MAIN] < -0.01
assert max(factor[SIMPLEX], looser["factor"].max()) < 3
assert abs(lifted).max() < 0.002
assert auroc[CIDER] < -0.03 < -0.015 < auroc[SIMPLEX] < -0.005 < steadier.min()
assert (pooled["knn"] < pooled["mahalanobis"]).all()
assert compact[CIDER] < compact[MAIN]
assert (modern["factor"] < factor[MAIN]).all()
assert (modern["compactness"] < compact[MAIN]).all()
assert theirs[rounds.columns].is_monotonic_decreasing
plots.say(f"""
## The verdicts

We paraphrase each claim. Only the words in quotation marks are the paper's.

ICR makes the classes "completely orthogonal" (the abstract).
: **Yes, for the means of the training set.** On the ResNet-9s, five rounds leave a mean |cos| of
  {left.min():.0e} to {left.max():.0e}. The means of the test set stop at
  {report.between(floor, "test_cosine")}.

Each round gains about one decimal place of orthogonality (section 3.1, with OPL on CIFAR-100).
: **On our network, a round gains about half that factor.** We have {factor[MAIN]:.1f}, and the
  paper's Table 3 has {their_factor["cifar100", "opl"]:.1f}. The rate depends on the embedding. With
  our classes shrunk to the paper's compactness it is {causes["spread × 0.7"]:.1f}, and for classes
  whose means lie apart it is {causes["means apart"]:.1f}. With OPL on
  CIFAR-10 we have about {round(factor[TEN], -2):.0f}, and the paper
  {their_factor["cifar10", "opl"]:.0f}.

Compactness "stays about the same" (section 3.1).
: **Yes with OPL on CIFAR-10. On CIFAR-100 we lose four times what the paper does:**
  {-compact[MAIN]:.3f} against {their_loss:.3f}. Classes with nearly parallel means pay most. With
  CIDER there, whose figures our copy of the paper lacks, we lose {-compact[CIDER]:.3f}.

Accuracy stays "about the same", and sometimes rises a little (the abstract).
: **Yes, after ICR on the embedding.** A logistic regression changes by {report.between(logistic)}
  points, and the nearest class mean by {report.between(rocchio)}. DCR costs the regression
  {report.between(-dcr[[MAIN, CIDER]])} points on CIFAR-100.

Finding outliers shows "a small degradation" (section 3.3, with CIDER).
: **Yes on CIFAR-10. On our network for CIFAR-100, only with the Mahalanobis score.** On the
  embeddings, that score changes by {report.between(steadier)} points of AUROC. The neighbour score
  loses {report.number(-auroc[SIMPLEX])} on CIFAR-10, and {report.number(-auroc[CIDER])} on
  CIFAR-100. The paper loses one point there, but on other outliers, from a far better start, and
  with a score that it does not name. It may also mean the layer before the head. On that layer,
  against textures, our neighbour score loses {report.between(-pooled["knn"])} points, and
  Mahalanobis {report.between(-pooled["mahalanobis"])}.
  With OPL, for which the paper claims nothing, the AUROC changes by
  {report.between(auroc.filter(like="opl"))} points. The paper also finds OPL's features worse than
  guessing, before any rectification. We get that on CIFAR-100 by leaving out the scaling to unit
  length, but not on CIFAR-10.

With CIDER on CIFAR-10, five rounds gain only about one decimal place in all (appendix C.3).
: **ICR is slow on our ResNet-9 too, and we can say why.** The paper's Table 8 falls in every round,
  from {theirs["before"]} to {theirs["ICR 5"]}: a factor of {their_factor["cifar10", "cider"]:.1f} a
  round. Our ResNet-9 has {factor[SIMPLEX]:.1f}, and the looser heads
  {report.between(looser["factor"], "factor")}. CIDER puts the means nearly at a simplex, where they
  are dependent. A lift and five rounds bring the ResNet-9's mean |cos| to
  {cosines["lifted ICR 5"][SIMPLEX].item():.0e}, and the nearest class mean then keeps its accuracy
  under every head. The paper's means start at a simplex's 1/9 too, which its appendix C.1 explains.
  So the same cause is *very likely* there, though we do not have its features.

Do the claims carry over to a modern encoder? (The paper does not ask.)
: **Those on orthogonality and on the regression do.** On the DINOv2 heads, a round has a factor of
  {report.between(modern["factor"], "factor")}, and the regression changes by
  {report.between(modern["logistic_top1"])} points. But compactness falls by
  {report.between(-modern["compactness"], "compactness")}, and the nearest class mean changes by
  {report.between(modern["rocchio_top1"])} points.
""")

# %% [markdown]
# {ref}`ch-rectified` has the experiment on the rate, and {ref}`ch-dependent-means` the argument
# behind the verdict on CIDER with CIFAR-10.
#
# The paper also illustrates two uses. After rectification an image's scores do fall steeply, if
# less so than in its pictures. But a second class in the image seldom comes second
# ({ref}`ch-coordinates`). Zeroing a class's coordinate spares the other classes, as it says. It
# does not hide the class from a linear model that is trained afterwards; the package's `remove`
# does ({ref}`ch-removal`).
#
# **Not run:** the paper's 120 epochs, and the outlier sets SVHN, Places365, LSUN and iSUN.
#
# ## What to remember
#
# - Rectification does what it says to the training means. On these embeddings, a logistic
#   regression pays less than a point of accuracy for it.
# - How fast it gets there depends on the embedding, and new data's means never get as far.
# - A claim that fails on other data may lack a condition. Look for the condition.
#
# ## Exercises
#
# :::{exercise} How many rounds?
# :label: ex-claims-rounds
#
# The mean |cos| starts at $c_0$, and each round divides it by $g > 1$. Show that it is at most
# $c < c_0$ after $\lceil \log(c_0/c)\,/\log g\rceil$ rounds. How many take 0.1 to $10^{-6}$ if
# $g = 10$, and if $g = 2.5$?
# :::
#
# :::{solution} ex-claims-rounds
# :class: dropdown
#
# After $n$ rounds it is $c_0/g^n$, which is at most $c$ exactly when $n\log g \ge \log(c_0/c)$.
# That gives 5 rounds and 13. A slower rate costs time, and no more.
# :::
#
# :::{exercise} Is the change noise?
# :label: ex-claims-noise
#
# From the table `test`, take the change in the logistic regression's top-1 accuracy for each DINOv2
# head on CIFAR-100. Compare it with the standard error of one accuracy on 10,000 images. Why is
# that the wrong yardstick?
# :::
#
# :::{solution-start} ex-claims-noise
# :class: dropdown
# :::
#
# The changes are about as large as that error, and yet all six have one sign. Both accuracies are
# measured on the same images, so most of their error is shared, and cancels in the difference. The
# loss is small, and it is real.

# %%
heads = test[test["embedding"].str.startswith("dinov2_cifar100")]
p, moved = heads["logistic_top1"].mean(), change(heads, "logistic_top1")
print(f"standard error: {100 * np.sqrt(p * (1 - p) / 10_000):.2f} points")
print("changes:", *(f"{100 * value:.2f}" for value in moved))

# %% tags=["checks"]
assert (moved < 0).all()

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} Predict, then run: who pays?
# :label: ex-claims-compact
#
# The audit gives the loss of compactness as one mean. Rectify the bundled OPL embedding, and
# compute that loss for each class. Predict which kinds of clothing lose most.
# :::
#
# :::{solution-start} ex-claims-compact
# :class: dropdown
# :::
#
# Those whose mean is close to another. To open a small angle to 90°, the rotation stretches all the
# angles between the two means, and the classes with them. A class that starts orthogonal to the
# rest loses next to nothing.

# %%
fashion = load_embedding("fashion_opl")
X, y, _, _ = fashion.split()
Z, V = ICR().fit_transform(X, y), Rocchio().fit(X, y).means_
cosine_to_mean = [Rocchio().fit(A, y).decision_function(A)[np.arange(len(y)), y] for A in (X, Z)]
table = pd.DataFrame({"cosine to the nearest mean": np.sort(V @ V.T)[:, -2]})
table["compactness lost"] = pd.Series(cosine_to_mean[0] - cosine_to_mean[1]).groupby(y).mean()
table.set_axis(fashion.class_names).sort_values("compactness lost").round(2)

# %% tags=["checks"]
assert table.corr().iloc[0, 1] > 0.7

# %% [markdown]
# :::{solution-end}
# :::
