# %% [markdown]
# (ch-depth)=
# # Tables 9 to 14: do more layers help?
#
# Each layer is a step of gradient ascent, so a deeper network should be closer to the optimum. Yet
# in Tables 9 to 14 of the Multi-ReduNet paper {cite:p}`li_multiredunet`, accuracy mostly falls with
# depth. On the images it falls fastest for ReduNet-RF, in which a random forest guesses each
# sample's class. Does that reproduce, and why?
#
# Multi-ReduNet's decline reproduces: from 5 layers to 25 it loses 7 to 21 percentage points, since
# many short steps do the harm of a few long ones. ReduNet-RF's collapse does not reproduce.
#
# **Aims.** To make these tables again, and to see what goes wrong with the forest.
#
# **Prerequisites.** {ref}`ch-table3`. **Time.** About 15 minutes.
#
# ## One network gives every depth
#
# A layer depends only on the layers before it, so one fit serves for a whole table. Here is
# Multi-ReduNet with the SVM head, on handwritten digits of 8 × 8 pixels.

# %%
from sklearn.svm import LinearSVC

from orthoclass import MultiReduNet
from orthoclass.datasets import load_dataset
from orthoclass.evaluation.splits import paper_split

digits = load_dataset("digits")
X, y, X_test, y_test = paper_split(digits, seed=0)
net = MultiReduNet(n_layers=25, eta=0.05, membership="paper").fit(X, y)
accuracy = {}
for L, Z_test in enumerate(net.staged_transform(X_test), start=1):
    if L in (5, 15, 25):
        svm = LinearSVC(random_state=10).fit(net.training_features(L), y)
        accuracy[L] = svm.score(Z_test, y_test)
        print(f"{L:2} layers: {accuracy[L]:.3f}")

# %% tags=["checks"]
from orthoclass.experiments.multi_redunet.protocol import Experiment, sweep

assert accuracy[5] > accuracy[15] > accuracy[25]

# The tables below come from `sweep`, which does the same.
same = Experiment(models=("multi-redunet",), etas=(0.05,), depths=(5, 15, 25), seeds=1)
rows = sweep([digits], same).query("head == 'svm'")
assert rows.set_index("n_layers")["accuracy"].to_dict() == accuracy

# %% [markdown]
# ## Does accuracy fall with depth?
#
# We ran five of the paper's six datasets at its step, $\eta = 0.05$. Its rows with the prefix
# *imp-* are the same networks ({ref}`ch-woodbury`). The points at five layers, and the control,
# come from the same splits in {ref}`ch-table3`.

# %% tags=["remove-input"]
import numpy as np
import pandas as pd

from orthoclass.evaluation.splits import PAPER_DATASETS
from orthoclass.experiments.multi_redunet import against_paper
from orthoclass.experiments.multi_redunet.against_paper import (
    LASTNORM,
    NETWORKS,
    beside,
    curves,
    mean,
    printed,
    title,
)
from orthoclass.experiments.notebook import parameters, plots, stored
from orthoclass.experiments.notebook.tables import in_words

deep, provenance = against_paper.read_runs("depth")
forests = deep.query("model == 'redunet-rf'")["dataset"].unique()
plots.say(
    f"{against_paper.coverage(deep)} ReduNet-RF takes hours, and was run only on "
    f"{in_words([title(name) for name in forests])}.\n\n{provenance}"
)
table3 = against_paper.read_runs("table3_eta")[0].merge(deep[["dataset", "seed"]].drop_duplicates())
five = table3.query("eta == 0.05")
level = [five.query("model == 'input'").assign(n_layers=L) for L in (5, 25)]
ours = pd.concat([five[five["model"].isin(NETWORKS)], deep.query("model != 'input'"), *level])
theirs = printed("accuracy", PAPER_DATASETS).query("eta == 0.05")


# %% tags=["hide-input"]
def depth_figure(rows, theirs):
    pair = (mean(r, "model", "n_layers") for r in (rows, theirs))
    return curves(*pair, xlabel="layers L", log=False)


plots.show(
    depth_figure(ours, theirs),
    caption="The three heads' mean accuracy against depth: ours solid, the paper's dashed.",
    alt="A panel for each dataset. Accuracy falls or stays low with depth, and the paper's "
    "dashed lines run close to ours, except its forest, which collapses on MNIST and zigzags on "
    "ARCENE.",
)

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show Tables 9 to 14"}
for number, name in enumerate(PAPER_DATASETS, start=9):
    pair = (
        r.query("dataset == @name and n_layers > 5 and model != 'input'") for r in (ours, theirs)
    )
    cells = (mean(rows, "n_layers", "model", "head").droplevel("dataset") for rows in pair)
    plots.show_table(beside(*cells), f"Table {number}, {title(name)}: by depth and model.")


# %% tags=["hide-input"]
def change(rows):
    scores = mean(rows[rows["model"].isin(NETWORKS)], "model", "n_layers")
    return 100 * (scores.xs(25, level="n_layers") - scores.xs(5, level="n_layers"))


plots.show_table(
    beside(change(ours), change(theirs), digits=1),
    "The change in mean accuracy from 5 layers to 25, in points: mean ± standard deviation over "
    "the splits [the paper's].",
)

# %% tags=["remove-input"]
classwise = list(NETWORKS[1:])
here, there = (change(r).groupby(["dataset", "model"]).mean().unstack() for r in (ours, theirs))
apart = (here - there)[classwise].dropna().abs().max(axis=1)
line, their_line = (
    r.pivot_table("accuracy", ["model", "dataset"], "n_layers") for r in (ours, theirs)
)
assert (here["multi-redunet"] < here[LASTNORM]).all()
assert (here[LASTNORM] < 0).all()
assert apart.drop("arcene").max() < 1.5
assert (line.loc[("redunet", "drivface"), 10:] < 0.25).all()  # four classes
assert (line.loc[("redunet", "arcene"), 10:] < 0.5).all()  # two classes
early = {}
for whose, lines in {"ours": line.loc[classwise], "theirs": their_line.loc[classwise]}.items():
    early[whose] = (lines[5] - lines[20]).sum() / (lines[5] - lines[25]).sum()
    assert early[whose] > 0.75  # no less than those fifteen layers' share
assert (-here["multi-redunet"]).agg(["min", "max"]).round().tolist() == [7, 21]  # as in the opening
plots.say(
    f"**Yes.** From 5 layers to 25, Multi-ReduNet loses {-here['multi-redunet'].max():.0f} to "
    f"{-here['multi-redunet'].min():.0f} points, and LastNorm less on every dataset. These losses "
    f"are within {apart.drop('arcene').max():.1f} points of the paper's, except on ARCENE's small "
    "test set."
)

# %% [markdown]
# ReduNet loses little on the images. On DrivFace and ARCENE its step is too long ({ref}`ch-steps`),
# and by ten layers it is no better than a guess. On DrivFace the paper's ReduNet loses less because
# it has already fallen further at five layers ({ref}`ch-audit`).
#
# ## Why does it fall?
#
# The paper's appendix A.1 reports an instability beyond 20 layers, from preliminary experiments,
# and suspects vanishing gradients. We suspect too much movement. If the steps of Multi-ReduNet and
# LastNorm simply add up, their loss from 5 layers to 25 should be gradual, with no jump after 20.
# And it should depend only on the product $L\eta$ of depth and step.

# %% tags=["remove-input"]
doubled = table3.query("eta == 0.1").groupby(["model", "dataset"])["accuracy"].mean()
alike = 100 * (line[10] - doubled).loc[classwise].abs().max()
cost = 100 * (line[5] - line[10]).loc[classwise].max()
assert alike < cost / 3
plots.say(
    f"**The steps add up.** Layers 6 to 20 are 75% of those added, and cause {early['ours']:.0%} "
    f"of the loss (the paper's tables: {early['theirs']:.0%}). Going from 5 layers to 10 costs up "
    f"to {cost:.1f} points. Five layers of twice the step score within {alike:.1f} points of those "
    "ten, on all five datasets."
)

# %% [markdown]
# ## What goes wrong with the forest?
#
# ReduNet-RF takes its membership from a forest's class probabilities, in place of a softmax. The
# paper does not describe its forest; ours is scikit-learn's default, fitted anew in each layer.
#
# A forest nearly memorises its training samples, so it may move them differently from new ones. To
# check, we record the membership's mean weight on the true class, for 500 of the digits:

# %% tags=["nbval-ignore-output"]
from sklearn.ensemble import RandomForestClassifier

from orthoclass import ReduNet

X, y = X[:500], y[:500]
weights = {}
for name, membership in {
    "softmax": "paper",
    "forest": RandomForestClassifier(30, random_state=0),
}.items():
    net = ReduNet(10, membership=membership).fit(X, y)  # the default step is ηα = 1
    for side, samples, labels in [("training", X, y), ("test", X_test, y_test)]:
        stages = net.staged_membership(samples)
        weights[name, side] = [pi[np.arange(len(pi)), labels].mean() for pi in stages]
    training, test = weights[name, "training"][-1], weights[name, "test"][-1]
    print(f"{name:8} in layer 10: training {training:.2f}, test {test:.2f}")

# %% tags=["checks"]
last_gap = {name: weights[name, "training"][-1] - weights[name, "test"][-1] for name, _ in weights}
assert last_gap["softmax"] < 0.1 < 0.25 < last_gap["forest"]

# %% tags=["hide-input"]
fig, ax = plots.subplots(figsize=(6.4, 3))
for (name, side), values in weights.items():
    style = plots.class_style(5 if name == "forest" else 0)
    ax.plot(
        range(1, 11), values, ls="-" if side == "test" else ":", label=f"{name}, {side}", **style
    )
ax.set(xlabel="layer", ylabel="weight of the true class", ylim=(0, 1.05))
ax.legend(ncols=2, loc="lower left")
plots.show(
    fig,
    caption="The softmax treats training and test samples much alike. The forest gives a test "
    "sample far less weight for its own class, and less with each layer.",
    alt="Four lines against the layer. Both of the softmax's are near one. The forest's training "
    "line is a little lower, and its test line is much lower.",
)

# %% tags=["remove-input"]
forest, softmax = line.loc["redunet-rf", "mnist"], line.loc["redunet", "mnist"]
their_forest = their_line.loc["redunet-rf", "mnist"]
assert forest[10] - forest[25] > 5 * (softmax[10] - softmax[25])
assert their_forest[25] < 0.2 < 0.8 < forest[25]
assert (line.loc[("redunet-rf", "arcene"), 10:] < 0.56).all()
plots.say(
    "**The forest overfits, but ours does not collapse.** On MNIST, from 10 layers to 25, our "
    f"ReduNet-RF goes from {forest[10]:.2f} to {forest[25]:.2f}, and the paper's from "
    f"{their_forest[10]:.2f} to {their_forest[25]:.2f}. ReduNet stays at {softmax[25]:.2f}."
)

# %% [markdown]
# A weaker forest might fall further, but that is a guess. The paper itself does not recommend the
# forest.
#
# On ARCENE our ReduNet-RF stays near chance. The paper's scores about 0.89 with the SVM and kNN at
# 10 and 20 layers, but 0.098 at 15 and 25. With two classes, 0.098 is 0.902 with the answers
# exchanged. We infer that its test features change sides at every layer, as
# {prf:ref}`prop-real-step` allows at $\eta\alpha = 31$, and that the high figures need an even
# depth.
#
# ## Run it yourself
#
# The default is the bundled tumours, without the forest. Two of them are copies, which a split can
# separate. This command downloads the paper's data ({doc}`../book/datasets`), and takes hours:
#
# ```bash
# papermill notebooks/depth.ipynb out.ipynb -p datasets paper -p dtype float32 -p cache .cache -p models redunet,redunet-rf,multi-redunet,multi-redunet-lastnorm,input
# ```

# %% tags=["parameters"]
datasets = "khan_srbct"  # names or paths, or "paper" for its six
eta = 0.05  # the step η
depths = "10,15,20,25"  # the depths L at which to score one network
models = "redunet,multi-redunet,multi-redunet-lastnorm,input"  # the forest is "redunet-rf"
eps2 = 0.1  # the squared distortion ε²
lam = 500.0  # the sharpness λ of the membership
seeds = 3  # how many random splits
heads = "released"  # the classifiers of the paper's released code, or of its "text"
dtype = "float64"  # or "float32", which is faster
device = "cpu"  # or "cuda", or "auto"
csv = ""  # a file to write one row for each result to
cache = ""  # a folder that keeps finished work, so that a stopped run resumes
n_jobs = 1  # how many processes

# %% tags=["hide-input"]
given = parameters.collect(
    globals(), "datasets eta depths models eps2 lam seeds heads dtype device csv cache n_jobs"
)
experiment = Experiment(
    models=tuple(parameters.items("models", models)),
    etas=(eta,),
    depths=parameters.numbers("depths", depths, int),
    seeds=seeds,
    eps2=eps2,
    lam=lam,
    heads=heads,
    dtype=dtype,
    device=device,
)
data, missing = parameters.load_all(datasets)
against_paper.show_notes(data, missing)
results = sweep(data, experiment, cache=cache, n_jobs=n_jobs)
if csv:
    stored.write_run(csv, results, stored.command("depth", given), data)

live = against_paper.under_paper_names(results)
plots.show(
    depth_figure(live, printed("accuracy", live["dataset"]).query("eta == @eta")),
    caption="Your run: the three heads' mean accuracy. A band covers all the splits.",
    alt="A line of accuracy against the number of layers for each model.",
)

# %% [markdown]
# ## What to remember
#
# - More layers harm the class-wise networks as a longer step does, and LastNorm less.
# - A layer should treat training samples and new ones alike, and a forest does not.
#
# ## Exercises
#
# :::{exercise} Steps add up
# :label: ex-depth-product
#
# Suppose that every layer multiplies some component by $1 + \eta b$, with the same $b > 0$. Show
# that after $L$ layers the factor lies between $e^{L \eta b (1 - \eta b / 2)}$ and $e^{L \eta b}$.
# So for small steps only the product $L\eta$ matters.
# :::
#
# :::{solution} ex-depth-product
# :class: dropdown
#
# For $x \ge 0$, $1 - x \le 1/(1 + x) \le 1$. Integrating from 0 gives
# $x - x^2/2 \le \log(1 + x) \le x$. Put $x = \eta b$, multiply by $L$ and exponentiate.
# :::
#
# :::{exercise} Which head loses most?
# :label: ex-depth-heads
#
# From the stored rows in `ours`, tabulate each head's accuracy for LastNorm on Fashion-MNIST.
# :::
#
# :::{solution-start} ex-depth-heads
# :class: dropdown
# :::
#
# The SVM loses most, and kNN least.

# %%
rows = ours.query("dataset == 'fashion_mnist' and model == 'multi-redunet-lastnorm'")
plots.show_table(beside(mean(rows, "n_layers", "head").droplevel("dataset")))

# %% tags=["checks"]
by_head = rows.pivot_table("accuracy", "n_layers", "head")
assert (by_head.loc[5] - by_head.loc[25]).sort_values().index.tolist() == ["knn", "nsc", "svm"]

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} Many short steps, or a few long ones
# :label: ex-depth-trade
#
# On the handwritten digits, Multi-ReduNet is run with $(L, \eta) = (5, 0.2)$, $(25, 0.2)$ and
# $(5, 1)$. Which two will score alike?
# :::
#
# :::{solution-start} ex-depth-trade
# :class: dropdown
# :::
#
# The last two, which have the same $L\eta$.

# %%
from orthoclass.evaluation import evaluate

scores = []
for L, step in [(5, 0.2), (25, 0.2), (5, 1.0)]:
    net = MultiReduNet(n_layers=L, eta=step, membership="paper")
    scores.append(evaluate({"Multi-ReduNet": net}, [digits], seeds=1)["accuracy"].mean())
    print(f"L = {L:2}, η = {step}: mean accuracy {scores[-1]:.2f}")

# %% tags=["checks"]
assert abs(scores[1] - scores[2]) < 0.02 < 0.05 < scores[0] - scores[1]

# %% [markdown]
# :::{solution-end}
# :::
