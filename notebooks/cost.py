# %% [markdown]
# (ch-cost)=
# # What it costs
#
# The Woodbury identity turns a $d \times d$ inverse into an $m \times m$ one. The dataset ARCENE
# has $d = 10{,}000$ features and $m = 159$ training samples, so the small inverse takes a quarter
# of a million times less work. Yet {cite:t}`li_multiredunet` find that training is only about twice
# as fast. Why so little, and how fast can the networks be?
#
# The printed algorithms still form $d \times d$ operators. The package forms none, and on the
# paper's data we estimate that it is 12 to 780 times as fast.
#
# **Aims.** To count each form's operations; to find the term that the identity leaves behind; and
# to measure time and memory.
#
# **Prerequisites.** {ref}`ch-woodbury` and {ref}`ch-multi-redunet`. **Time.** About 30 minutes.

# %% tags=["hide-input"]
from functools import partial

import numpy as np
import pandas as pd
import torch
from matplotlib.ticker import NullLocator
from torch.utils.flop_counter import FlopCounterMode

from orthoclass import MultiReduNet, ReduNet, reference
from orthoclass.experiments.benchmark import operations
from orthoclass.experiments.multi_redunet.against_paper import read_runs, title
from orthoclass.experiments.notebook import plots, stored
from orthoclass.experiments.published import published

NETWORKS = ["redunet", "multi-redunet", "multi-redunet-lastnorm"]
wide, wide_made = read_runs("bench_wide")
paper = published("multi_redunet_seconds")


def rounded(x):
    """Print a measurement to two significant digits."""
    return f"{float(f'{x:.2g}'):,.0f}" if x >= 9.95 else f"{x:#.2g}"


def show(table, heading):
    """Show a table under the book's names for its datasets and models."""
    table = table.rename(index=title, columns=title)
    plots.show_table(table.rename_axis(index=[None] * table.index.nlevels, columns=None), heading)


# %% [markdown]
# ## Counting operations
#
# An *operation* is one addition or multiplication.
#
# - The product of an $a \times b$ and a $b \times c$ matrix has $ac$ entries, and each is a sum of
#   $b$ products. So it takes $2abc$ operations.
# - Inverting a positive definite $a \times a$ matrix takes $a^3$ operations, of which its Cholesky
#   factor takes a third.
#
# There are $m$ training samples with $d$ features, in $K$ classes of sizes $m_j$. Their span has
# dimension $r \le m$. The paper prints three algorithms, and all three form $d \times d$ operators.
# *Dense ReduNet* gets them by inverting $d \times d$ matrices, *imp-ReduNet* by the Woodbury
# identity, and *Multi-ReduNet* by the same identity for each class alone. The package computes the
# same features in the coordinates of a span, and forms no such operator.
#
# :::{prf:proposition} The cost of training
# :label: prop-layer-cost
#
# Let $m \le d$. Up to constant factors, training takes these numbers of operations.
#
# | form | once | for each layer |
# |---|---|---|
# | dense ReduNet, as printed | | $K d^3 + K m d^2$ |
# | imp-ReduNet, as printed | | $K m d^2 + m^2 d + m^3$ |
# | Multi-ReduNet, as printed | | $m d^2 + d \sum_j m_j^2 + \sum_j m_j^3$ |
# | ReduNet, in the span of all samples | $m r d$ | $m r \min(m, K r)$ |
# | Multi-ReduNet, in each class's span | $d \sum_j m_j^2$ | $\sum_j m_j^3$ |
# | LastNorm, in each class's span | $d \sum_j m_j^2$ | $m$ |
# :::
#
# :::{prf:proof}
# *Dense ReduNet* forms $Z Z^\top$ and each $Z^j Z^{j\top}$, for $4 m d^2$ in all, and inverts
# $K + 1$ matrices, for $d^3$ each. A sample's membership needs its product with every $C^j$, so all
# $K + 1$ operators are applied to all $m$ samples: $2 (K + 1) m d^2$.
#
# *imp-ReduNet* builds an operator from $s$ samples as $I - a Z (I + a Z^\top Z)^{-1} Z^\top$. The
# Gram matrix $Z^\top Z$ takes $2 s^2 d$, the Cholesky factor $s^3 / 3$, and solving with the factor
# $2 s^2 d$. The last product has a $d \times d$ result, and takes $2 s d^2$. Add these up for
# $s = m$ and for each $s = m_j$. Applying the operators costs what it does in dense ReduNet.
#
# *Multi-ReduNet as printed* builds two such operators from each class, and applies them to that
# class alone. So there is no factor $K$, and no operator with $s = m$.
#
# *ReduNet in the span* ({prf:ref}`thm-span`) finds the coordinates from the products of all $m$
# samples with $r$ of them: $2 m r d$. From then on a sample has $r$ entries in place of $d$. The
# operator of class $j$ is kept as an $r \times r$ matrix or as its $m_j \times r$ factor, whichever
# is smaller. Applying it to $m$ samples takes a multiple of $m r \min(m_j, r)$, and building it
# takes no more. The sum over $j$ is at most $m r \min(m, K r)$, which also bounds the cost of $E$.
#
# *Multi-ReduNet in each class's span* ({prf:ref}`thm-spans-fixed`) never multiplies samples of two
# different classes. The coordinates of class $j$ come from its own Gram matrix, for $2 m_j^2 d$,
# and from that matrix's Cholesky factor, which costs less. The class is then an $m_j \times m_j$
# matrix, so each product and inverse of a layer takes a multiple of $m_j^3$.
#
# *LastNorm* ({prf:ref}`thm-last-norm`) finds the same coordinates and then the singular values of
# each class, for a multiple of $m_j^3 \le m_j^2 d$. A layer only updates those $m$ numbers.
# $\square$
# :::
#
# The paper's Table 2 counts only building the operators, so it lacks $K m d^2$ for applying them.
#
# A new sample has no label, so Multi-ReduNet projects it on every class's span: a multiple of $m d$
# operations a layer, against $K d^2$ as printed.
#
# ### Checking the counts
#
# Torch can count the operations in matrix products. Doubling $d$ should multiply the printed
# algorithm's count by four, and the package's by at most two, unless we break the assumption
# $m \le d$.


# %%
def count(train, m, d, K=2):
    """Count the operations in the matrix products of train(X, y), for random samples."""
    X, y = torch.tensor(np.random.default_rng(0).normal(size=(m, d))), torch.arange(m) % K
    with FlopCounterMode(display=False) as counter:
        train(X, y)
    return counter.get_total_flops()


def printed(X, y, n_layers=5):
    reference.multi_redunet(X, y, X[:0], n_layers=n_layers)  # with no new samples


growth = {}
for name, train, m, d in [
    ("printed", printed, 10, 500),
    ("package", MultiReduNet().fit, 10, 500),
    ("package, m > d", MultiReduNet().fit, 1000, 20),
]:
    growth[name] = count(train, m, 2 * d) / count(train, m, d)
    print(f"{name:15} doubling d multiplies the count by {growth[name]:.1f}")

# %% tags=["checks"]
assert growth["package"] <= 2 < 3 < min(growth["printed"], growth["package, m > d"])

# %% [markdown]
# Five times as many classes, each of 20 samples, should cost Multi-ReduNet five times as much, and
# ReduNet between $5^2$ and $5^3$ times.

# %%
for Network in (MultiReduNet, ReduNet):
    growth[Network] = count(Network().fit, 200, 1000, K=10) / count(Network().fit, 40, 1000, K=2)
    print(f"{Network.__name__:13} 10 classes cost {growth[Network]:.0f} times what 2 do")

# %% tags=["checks"]
assert round(growth[MultiReduNet]) == 5
assert 20 < growth[ReduNet] < 125

# %% [markdown]
# ## Why Woodbury gains so little
#
# The identity removes $K d^3$, but $K m d^2$ stays, because imp-ReduNet multiplies the small
# inverse out into a $d \times d$ operator again. So the gain is of the order of $d / m$, and not
# $(d / m)^3$. Here it is on four of the paper's datasets: news texts (Reuters), digits (MNIST),
# faces (DrivFace) and mass spectra (ARCENE). Our times include the test set; the other columns are
# for training alone.

# %% tags=["hide-input"]
shapes = wide.groupby("dataset", sort=False)[["m", "d", "K"]].first()
at_five = paper.query("n_layers == 5").pivot(index="dataset", columns="model", values="seconds")
as_printed = wide.pivot_table("baseline_seconds", "dataset", "baseline")
gains = {}
for name, (m, d, K) in shapes.iterrows():
    dense, imp = (
        operations.printed(form, [m / K] * K, 0, d, 1) for form in ("dense ReduNet", "imp-ReduNet")
    )
    gains[name] = {
        "(d/m)³": (d / m) ** 3,
        "d/m": d / m,
        "counted": dense / imp,
        "our times": as_printed.loc[name, "dense ReduNet"] / as_printed.loc[name, "imp-ReduNet"],
        "the paper's times": at_five.loc[name, "redunet"] / at_five.loc[name, "imp-redunet"],
    }
gains = pd.DataFrame(gains).T
show(gains.map(rounded), "How many times as fast imp-ReduNet is as dense ReduNet")
room = gains["counted"] / gains["the paper's times"]
assert room[["mnist", "reuters21578"]].max() < 2
assert room[["arcene", "drivface"]].min() > 1.5
counted, found = gains["counted"], gains["the paper's times"]
plots.say(
    f"On MNIST the counts allow a gain of {counted['mnist']:.1f}, and the paper found "
    f"{found['mnist']:.1f}. But on ARCENE they allow {counted['arcene']:.0f}, and it found "
    f"{found['arcene']:.1f}."
)

# %% [markdown]
# The paper's code for ReduNet was not released. Its code for Multi-ReduNet logs the objective
# inside the timed loop, which takes $K + 1$ determinants of size $d \times d$ a layer, and brings
# $K d^3$ back. We infer that such logging hides the rest of the gain.
#
# ## How fast is the package?
#
# We time the package and the printed algorithms as they train five layers and transform the test
# set, in float32, on two CPU cores, and compare their features. ReduNet is set against the faster
# of its two printed forms.
#
# MNIST is enlarged to 100 × 100 pixels and rounded to 8-bit grey levels, as it seems to be in the
# paper ({ref}`steps-mnist`). The rounding gives full rank, $r = m$, which is the package's slowest
# case.


# %% tags=["hide-input"]
def against_the_faster_form(rows):
    """Keep one row for each dataset and model."""
    fastest = rows.groupby(["dataset", "model"], sort=False)["baseline_seconds"].idxmin()
    return rows.loc[fastest].set_index(["dataset", "model"]).reindex(NETWORKS, level="model")


speed = against_the_faster_form(wide)
plain = speed["baseline_seconds"] / speed["plain_seconds"]
columns = {
    "package (s)": speed["seconds"].map(rounded),
    "printed (s)": speed["baseline_seconds"].map(rounded),
    "speed-up": speed["ratio"].map(rounded) + "×",
    "without oneDNN": plain.map(rounded) + "×",
    "package (GB)": speed["peak_gb"].map(rounded),
    "layer timed": speed["baseline_timed_share"].map("{:.0%}".format),
}
show(pd.DataFrame(columns), "Time and peak memory on the paper's data")
digits = speed.loc["mnist"]
split_gain = as_printed["dense ReduNet"] / as_printed["Algorithms 4 and 5"]
assert wide["agrees"].all()
assert (rounded(speed["ratio"].min()), rounded(speed["ratio"].max())) == ("12", "780")  # as above
assert speed["ratio"].idxmax()[0] == "arcene"
assert split_gain.min() > 1.4
plots.say(
    f"**The package is {rounded(speed['ratio'].min())} to {rounded(speed['ratio'].max())} times as "
    "fast,** and gains most on ARCENE, which has the largest $d/m$. A factor of up to "
    f"{(speed['ratio'] / plain).max():.1f} in that comes from a faster matrix library, oneDNN, and "
    "not from the algorithm. The features agree to "
    f"{wide['error'].max():.0e}. As printed, Multi-ReduNet is {split_gain.min():.1f} to "
    f"{split_gain.max():.1f} times as fast as dense ReduNet; the paper says about twice."
    f"\n\n{wide_made}"
)

# %% [markdown]
# ### Is the comparison fair?
#
# - **The printed algorithms are written well.** Those of {mod}`orthoclass.reference` use Cholesky
#   factors, and log and save nothing. As in the paper, Multi-ReduNet rebuilds its operators for the
#   test set.
# - **Both sides use torch, with the same threads.** But the package sends its large float32
#   products to oneDNN, a library within torch that is faster than the default on this processor.
#   The column *without oneDNN* has that turned off, so on dense data it is the algorithm's gain
#   alone. Reuters' word counts stay sparse in the package, which multiplies them with SciPy, while
#   the printed algorithms get them dense. There a part of the gain comes from sparsity.
# - **The printed times are estimates, in their favour.** Whole runs would take hours, so we time
#   one layer and multiply by five. Where one layer is too slow, we run it on fewer rows and
#   columns, and compare the features there; the last column gives the share of its operations that
#   ran. The other operations are charged at the best speed of their library, that of a large
#   matrix product.
# - **No time includes starting up.** Each job has its own process and a warm-up. A quick job is
#   repeated, and its best time counts.
#
# `orthoclass benchmark` repeats this on bundled data in a few minutes, and `--help` lists its
# parts.
#
# ### What is low rank worth?
#
# By the proposition, ReduNet's cost falls with the rank $r$. Multi-ReduNet gains less, since each
# class keeps $m_j$ coordinates, and a printed algorithm gains nothing. To test the package, we
# enlarge MNIST without rounding, as the other chapters do. That is a linear map of 784 pixels, so
# $r \le 784$.

# %% tags=["hide-input"]
smooth, smooth_made = read_runs("bench_smooth")
seconds = {"8-bit (s)": digits["seconds"], "not rounded (s)": smooth.set_index("model")["seconds"]}
seconds = pd.DataFrame(seconds).loc[NETWORKS]
worth = seconds["8-bit (s)"] / seconds["not rounded (s)"]
show(seconds.assign(ratio=worth).map(rounded), "The package on MNIST at full rank and at low rank")
assert worth["redunet"] > 3
assert worth["multi-redunet"] < 2
plots.say(
    f"Low rank makes ReduNet {worth['redunet']:.1f} times as fast. Multi-ReduNet gains little or "
    f"nothing: its ratio is {worth['multi-redunet']:.1f}.\n\n{smooth_made}"
)

# %% [markdown]
# ### What if samples outnumber features?
#
# The span is then the whole space. We time MNIST at its own size.

# %% tags=["hide-input"]
tall, tall_made = read_runs("bench_tall")
tall = against_the_faster_form(tall).loc["mnist"]
columns = {"seconds": "package (s)", "baseline_seconds": "printed (s)", "ratio": "speed-up"}
heading = f"MNIST at its own size: m = {tall['m'].max():,}, d = {tall['d'].max()}"
show(tall[list(columns)].rename(columns=columns).map(rounded), heading)
assert tall["agrees"].all()
assert (tall["ratio"] < digits["ratio"]).all()
plots.say(
    f"Most of the gain goes. The speed-ups are {tall['ratio'].min():.1f} to "
    f"{tall['ratio'].max():.1f}, against {digits['ratio'].min():.0f} to "
    f"{digits['ratio'].max():.0f} on the enlarged images. Without oneDNN they start at "
    f"{(tall['baseline_seconds'] / tall['plain_seconds']).min():.1f}.\n\n{tall_made}"
)

# %% [markdown]
# ### Does float32 change the answers?
#
# We compare the test features with float64's, and count the changed predictions of two classifiers:
# nearest neighbours (kNN) and nearest subspace (NSC).

# %% tags=["hide-input"]
precision, precision_made = read_runs("bench_precision")
precision = precision.set_index(["dataset", "model"]).reindex(NETWORKS, level="model")
changed = precision[["knn_changed", "nsc_changed"]]
columns = {
    "largest difference": precision["error"].map("{:.0e}".format),
    "kNN changed": changed["knn_changed"],
    "NSC changed": changed["nsc_changed"],
    "test samples": precision["n"],
}
show(pd.DataFrame(columns), "Float32 against float64, at the default step")
assert precision["agrees"].all()
plots.say(
    f"No entry of a feature moves by more than {precision['error'].max():.0e}, and "
    f"{changed.sum().sum()} of {2 * precision['n'].sum():,} predictions change.\n\n{precision_made}"
)

# %% [markdown]
# ## What does depth cost?
#
# Each further layer should add the same time to ReduNet and to Multi-ReduNet, and almost none to
# LastNorm. We time training alone, with a new `fit` for each depth, beside the paper's Figure 1 and
# Table 7.

# %% tags=["hide-input"]
deeper, depth_made = read_runs("bench_depth")
depth = pd.concat([deeper, speed.reset_index()])
ours = depth.pivot(index=["dataset", "model"], columns="n_layers", values="fit_seconds")
theirs = paper.pivot(index=["dataset", "model"], columns="n_layers", values="seconds")
names = [name for name in paper["dataset"].unique() if name in ours.index]
order = pd.MultiIndex.from_product([names, NETWORKS], names=ours.index.names)
ours, theirs = ours.reindex(index=order, columns=theirs.columns), theirs.loc[order]

fig, axes = plots.subplots(3, 2, figsize=(6.4, 7.2))
for ax, name in zip(axes.flat, names, strict=False):
    for j, model in enumerate(NETWORKS):
        ax.plot(ours.loc[name, model], label=title(model), **plots.class_style(j))
        ax.plot(theirs.loc[name, model], ls="--", lw=1, mfc="none", **plots.class_style(j))
    ax.set(title=title(name), yscale="log", xlabel="layers", ylabel="seconds", xticks=ours.columns)
axes[-1, -1].set_axis_off()
axes[-1, -1].legend(*axes[0, 0].get_legend_handles_labels(), loc="center")
plots.show(
    fig,
    caption="Training time against depth, on a logarithmic scale. Solid: the package, on two CPU "
    "cores. Dashed: the paper, on an A100 GPU. Our LastNorm is nearly flat.",
    alt="One panel for each of five datasets. In each, the paper's three lines lie close together, "
    "and each of ours lies below the paper's line for the same model.",
)

# %% tags=["hide-input"]
cells = ours.map(rounded) + theirs.map(" [{:,.1f}]".format)
show(cells.rename(columns="L = {}".format), "Seconds to train: the package [the paper's Table 7]")
last = (ours[25] / ours[5]).xs("multi-redunet-lastnorm", level="model")
assert len(names) == 5
assert (ours < theirs).all(axis=None)
assert last.median() < 1.5
plots.say(
    f"Our LastNorm takes {last.min():.1f} to {last.max():.1f} times as long for 25 layers as for "
    f"5.\n\n{depth_made}"
)

# %% [markdown]
# ## Which size costs most?
#
# On random data of full rank, we multiply $d$, $m$, $K$ and the depth $L$ by ten, one at a time.

# %% tags=["hide-input"]
run = stored.read_run("bench_scale")
scale = run.table
SIZES = {"d": "d", "m": "m", "K": "K", "n_layers": "L"}
usual = scale.query("grown == 'nothing'").set_index("model")
fig, axes = plots.subplots(2, 2, figsize=(6.4, 5.2), sharey=True)
for ax, (size, symbol) in zip(axes.flat, SIZES.items(), strict=True):
    for j, model in enumerate(NETWORKS):
        rows = scale[(scale["model"] == model) & scale["grown"].isin(["nothing", size])]
        ax.loglog(rows[size], rows["seconds"], label=title(model), **plots.class_style(j))
    start = usual.loc[NETWORKS[-1], [size, "seconds"]].to_numpy(float)
    ax.plot(*np.outer(start, [1, 10]), color=plots.GREY, lw=1, zorder=0)
    ax.set(xlabel=f"${symbol}$", ylabel="seconds")
    ax.set_xticks(rows[size], rows[size].map("{:,.0f}".format))
    ax.xaxis.set_minor_locator(NullLocator())
fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
start = ", ".join(f"{symbol} = {usual.loc['redunet', size]:,.0f}" for size, symbol in SIZES.items())
plots.show(
    fig,
    caption=f"Time to train and to transform m / 5 new samples, as one size grows from {start}. "
    "Both scales are logarithmic, and the grey line grows in proportion.",
    alt="Four panels of time against d, m, K and L, with a line for each model. The lines are "
    "steepest for m, and about flat for K.",
)

# %% tags=["hide-input"]
labels = {"nothing": "at the start"} | {size: f"10 × {symbol}" for size, symbol in SIZES.items()}
labels["m and K"] = "10 × m and 10 × K"
largest = scale.groupby(["grown", "model"]).last()
seconds, fit, peak = (
    largest[column].unstack().loc[list(labels), NETWORKS]
    for column in ("seconds", "fit_seconds", "peak_gb")
)
cells = seconds.map(rounded) + " s, " + peak.map("{:.1f} GB".format)
show(cells.rename(index=labels), "Time, and the peak memory of the process")
more_classes, sparse = fit.loc["m and K"] / fit.loc["nothing"], largest.loc["sparse d"]
assert (seconds.loc[list(SIZES)].idxmax() == "m").all()
assert 10 < more_classes["multi-redunet"] < 15 < more_classes["redunet"] / 3
slower = seconds.loc["m"] / seconds.loc["nothing"]
plots.say(
    f"**Samples cost most:** ten times as many take {rounded(slower.min())} to "
    f"{rounded(slower.max())} times as long. If they form new classes (the last row), training "
    f"takes {rounded(more_classes['multi-redunet'])} times as long for Multi-ReduNet, and "
    f"{rounded(more_classes['redunet'])} times for ReduNet. About "
    f"{scale['before_gb'].min():.1f} GB of each peak is Python and its libraries.\n\n"
    f"With **a million sparse features**, {sparse['m'].max()} "
    f'samples and `output="span"`, no model takes more than {rounded(sparse["seconds"].max())} s '
    f"or {sparse['peak_gb'].max():.1f} GB."
)

# %% [markdown]
# For ten times as many classes of the same size, Multi-ReduNet's count of operations grows tenfold,
# and its training time a little more. The table's times grow more still, because they include
# transforming the new samples: there are ten times as many, and each meets ten times the classes.
#
# More classes cost little at a fixed $m$, since the package works on classes of like size as one
# batch. It pads them with zero rows, which change no operator.

# %% tags=["hide-input"]
many = scale.query("grown == 'many classes'")
many = many.assign(data=[f"{r.K} classes of {r.m // r.K}, d = {r.d}" for r in many.itertuples()])
many = many.pivot(index="data", columns="model", values="seconds")[NETWORKS]
show(many.map(rounded), "Seconds on many small classes")
plots.say(run.describe())

# %% [markdown]
# ## What does class rectification cost?
#
# This section can wait until you have read {ref}`ch-icr`. ICR turns $n$ samples within the span of
# their $k$ class means. Finding the coordinates there takes a multiple of $n k d$ operations, once.
# A round then has $k - 1$ steps over all $n k$ coordinates, so its cost grows as $n k^2$. The
# memory grows as $n k$, since `fit` can read a file in blocks.

# %% tags=["hide-input"]
runs, icr_made = stored.read_runs("bench_icr")
icr = runs.query("part == 'scale-icr'").set_index("grown")
(whole,) = runs.query("part == 'icr'").itertuples()
columns = {
    "seconds": icr["seconds"].map(rounded),
    "GB": (icr["peak_gb"] - icr["mapped_gb"]).map(rounded),
    "mean |cos| after": icr["orthogonality"].map("{:.0e}".format),
}
sizes = [f"n = {row.m:,}, d = {row.d:,}, k = {row.K}" for row in icr.itertuples()]
show(pd.DataFrame(columns).set_axis(sizes), "Five rounds of ICR on synthetic classes in a file")
assert whole.agrees
assert icr["seconds"].idxmax() == "K"
plots.say(
    "**Classes cost most:** ten times as many take "
    f"{rounded(icr['seconds']['K'] / icr['seconds']['nothing'])} times as long. (The memory leaves "
    "out the file's pages, which the system can drop.) The printed algorithm passes over all $d$ "
    f"columns in each step. To fit {whole.m:,} samples of {whole.d:,} features in {whole.K} "
    f"classes, and transform {whole.n:,.0f} more, it takes {rounded(whole.baseline_seconds)} s, "
    f"and the package {rounded(whole.seconds)} s.\n\n{icr_made}"
)

# %% [markdown]
# ## On a GPU
#
# All our times are from a CPU. If you have a GPU, these commands check its results
# ({ref}`ch-running`) and time it:
#
# ```bash
# orthoclass check-gpu
# orthoclass benchmark --device cuda
# ```
#
# ## What to remember
#
# - A small inverse saves little if its result is multiplied out to $d \times d$ again.
# - In a span, training pays for $d$ once, and not in each layer.
# - At full rank, a layer of ReduNet takes about $m^3$ operations, and one of Multi-ReduNet
#   $\sum_j m_j^3$.
# - Low rank makes ReduNet much faster, so a timing should state the rank.
#
# ## Exercises
#
# :::{exercise} What splitting saves
# :label: ex-cost-split
#
# Show that $m^3 / K^2 \le \sum_j m_j^3 \le m^2 \max_j m_j$. The paper says that splitting by class
# saves most on imbalanced data. Does it?
# :::
#
# :::{solution-start} ex-cost-split
# :class: dropdown
# :::
#
# By {prf:ref}`lem-jensen` for the cube, the mean of the $m_j^3$ is at least $(m / K)^3$, with
# equality exactly when the classes are equal. For the other side,
# $\sum_j m_j^3 \le \max_j m_j \sum_j m_j^2 \le m^2 \max_j m_j$. The saving over $m^3$ is thus
# largest, $K^2$, for *balanced* classes, and it vanishes as one class takes all the samples.

# %%
examples = np.array([[25, 25, 25, 25], [10, 20, 30, 40], [1, 1, 1, 97]])  # m = 100, K = 4
for sizes in examples:
    print(f"classes of {sizes}: {100**3 / np.sum(sizes**3):4.1f} times less than m³")

# %% tags=["checks"]
for sizes in examples:
    assert 100**3 / 4**2 <= np.sum(sizes**3) <= 100**2 * sizes.max()

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} Move the brackets
# :label: ex-cost-brackets
#
# For rows `Z` of shape (20, 1000), apply $I - Z^\top (I + Z Z^\top)^{-1} Z$ to `Z` in two ways: by
# forming the operator, and by multiplying from the left. Check that they agree, and count both.
# :::
#
# :::{solution-start} ex-cost-brackets
# :class: dropdown
# :::
#
# Only the order of the products differs, and the saving is of the order of $d / m$.

# %%
Z = torch.tensor(np.random.default_rng(0).normal(size=(20, 1000)))
W = torch.linalg.solve(torch.eye(20) + Z @ Z.T, Z)
with FlopCounterMode(display=False) as slow:
    formed = Z - Z @ (Z.T @ W)
with FlopCounterMode(display=False) as fast:
    bracketed = Z - (Z @ Z.T) @ W
print(f"{slow.get_total_flops() / fast.get_total_flops():.0f} times fewer operations")
print("the same result:", torch.allclose(formed, bracketed))

# %% tags=["checks"]
assert torch.allclose(formed, bracketed)
assert slow.get_total_flops() == 1000 / 20 * fast.get_total_flops()

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} Predict, then run: more classes
# :label: ex-cost-classes
#
# Keep $m = 240$ and $d = 300$, and go from 2 classes to 8. Predict what happens to the operations
# of one layer of Multi-ReduNet, in the package and as printed. Then count them.
# :::
#
# :::{solution-start} ex-cost-classes
# :class: dropdown
# :::
#
# In the package a layer costs $\sum_j m_j^3 = m^3 / K^2$, which falls sixteenfold. The printed
# algorithm's leading term, $m d^2$, has no $K$ in it. We count a layer as the difference between
# depths 2 and 1.

# %%
algorithms = {
    "package": lambda L: MultiReduNet(L).fit,
    "printed": lambda L: partial(printed, n_layers=L),
}
fall = {}
for name, with_depth in algorithms.items():
    layer = {
        K: count(with_depth(2), 240, 300, K) - count(with_depth(1), 240, 300, K) for K in (2, 8)
    }
    fall[name] = layer[2] / layer[8]
    print(f"{name}: the count of a layer falls by a factor of {fall[name]:.1f}")

# %% tags=["checks"]
assert 1 <= fall["printed"] < 1.5 < 12 < fall["package"] < 20

# %% [markdown]
# :::{solution-end}
# :::
