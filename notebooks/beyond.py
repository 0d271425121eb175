# %% [markdown]
# (ch-beyond)=
# # Beyond the papers
#
# {ref}`ch-audit` found that plain classifiers on the input do as well as the papers' networks. So
# why would anyone with 80 samples and 10,000 genes choose one? This chapter builds
# `ReduNetClassifier`, a rate-reduction network that tunes itself and explains its answers, and
# measures what it is worth. In short: **it is as accurate as the best tuned linear classifier, and
# no more.** What it adds are its features and its explanations.
#
# **What is whose.** The objective $\Delta R$ is that of {cite:t}`yu2020mcr2`, and the layers are
# those of {cite:t}`chan2022redunet`. Leaving one out in closed form is textbook statistics, and
# naming a class by ridge residuals is known as collaborative representation
# {cite:p}`zhang2011collaborative`. The way that they are joined, the explanations and every figure
# here are ours. None of it is in the two papers that this book follows.
#
# **Aims.** To tune a membership with no new fits. To read an explanation. To judge a classifier by
# paired differences, and by leaving its parts out.
#
# **Prerequisites.** {ref}`ch-redunet`, and {prf:ref}`thm-woodbury`. **Time.** About 50 minutes.

# %% tags=["parameters"]
datasets = "khan_srbct"  # names or files, with commas
models = "ours,ridge,knn_input,knn_ours"  # or the groups "baselines" and "ablation"
split = "folds"  # five stratified folds; or "paper", for the splits of Table 3
repeats = 1  # how many times to draw them
csv = ""  # a file to write a row for each dataset, split and model to
cache = ""  # a folder that keeps finished rows, so that a stopped run resumes

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from orthoclass import ReduNetClassifier, orthogonality
from orthoclass.datasets import load_dataset
from orthoclass.experiments import parameters, plots, stored
from orthoclass.experiments.audit_report import show_numbers
from orthoclass.experiments.beyond import report
from orthoclass.experiments.beyond.compare import compare, model_names

given = parameters.collect(globals(), "datasets models split repeats csv cache")
names = model_names(parameters.items("models", models))

# %% [markdown]
# ## The weak point is the membership
#
# ReduNet's layers pull each sample towards the class that its membership names. For a new sample
# that is a guess, and a wrong guess is pulled the wrong way. So the features can be no better than
# the membership, and it is the membership that we must tune.
#
# It cannot be tuned on the training samples as they stand. On wide data every one of them lies in
# the span of its own class, so any setting looks perfect. We need each sample's result *as if it
# had been left out*. For two kinds of evidence, that takes no new fit.
#
# The first is a ridge regression of the labels. Let $x_1, \dots, x_m$ have the mean $\mu$, let the
# columns of $X_c$ be the $x_i - \mu$, and let $G = X_c^\top X_c$. For one class, $y_i$ is 1 for its
# members and 0 for the others.
#
# :::{prf:proposition} A ridge regression, with one sample left out
# :label: prop-beyond-ridge
#
# Let $m \ge 2$ and $\rho > 0$. Let $f(x) = b + \langle w, x - \mu\rangle$ minimise
# $\sum_l (y_l - f(x_l))^2 + \rho\lVert w\rVert^2$, and let $f_{-i}$ minimise that without the term
# $l = i$. With $H = \tfrac1m \mathbf{1}\mathbf{1}^\top + G(G + \rho I)^{-1}$,
#
# $$
# y_i - f_{-i}(x_i) = \frac{y_i - f(x_i)}{1 - H_{ii}} .
# $$ (eq-beyond-ridge)
# :::
#
# :::{prf:proof}
# The columns of $X_c$ add up to zero, so the derivative in $b$ vanishes at the mean of $y$, and the
# one in $w$ at $(X_c X_c^\top + \rho I)^{-1} X_c\, y$. The function is strictly convex, so that is
# its only minimum. By {eq}`eq-push-through`, $w = X_c (G + \rho I)^{-1} y$. So the fitted values
# are $Hy$, for any labels $y$.
#
# Now make $y'$ from $y$, by changing $y_i$ to $f_{-i}(x_i)$. For these labels $f_{-i}$ makes term
# $i$ zero, and minimises the rest. So it is the fit to $y'$, and
#
# $$
# f_{-i}(x_i) = (Hy')_i = f(x_i) - H_{ii}\,\bigl(y_i - f_{-i}(x_i)\bigr).
# $$
#
# Subtract both sides from $y_i$, and divide by $1 - H_{ii}$. That is positive: $H$ has the
# eigenvalue 1 along $\mathbf{1}$ and smaller ones in every direction orthogonal to it, and the
# $i$-th axis is not along $\mathbf{1}$. $\square$
# :::
#
# One eigendecomposition of $G$ gives $H$ for every $\rho$, so a whole grid costs little more than
# one fit.
#
# The second kind of evidence is ReduNet's own: how well do the samples $X^j$ of a class rebuild
# $x$? We call $q_j(x) = x^\top S_a(X^j)\, x$ the **cost** of $x$ in class $j$. It can see what no
# linear function can, such as two classes that have one mean and spread in different directions.
#
# :::{prf:proposition} A cost, with one sample left out
# :label: prop-beyond-cost
#
# The cost is the least value of $\lVert x - X^j c\rVert^2 + \tfrac1a\lVert c\rVert^2$. If $x$ is
# one of the columns of $X^j$, with the cost $q$, then without that column its cost is
# $q_0 = q / (1 - aq)$.
# :::
#
# :::{prf:proof}
# Write $S = S_a(X^j)$ and $e = Sx$. By the proof of {prf:ref}`prop-ridge-residual` the best code is
# $c = a (X^j)^\top e$, and its residual is $e$. So the least value is
# $e^\top (I + aX^j (X^j)^\top)\, e = e^\top x = q_j(x)$.
#
# Let $S_0$ be the resolvent without the column. Then $S^{-1} = S_0^{-1} + axx^\top$. Multiply by
# $x^\top S$ on the left and by $S_0 x$ on the right, to get $q_0 = q + aq\,q_0$. If $aq$ were 1,
# that would say $q = 0$. So we may divide by $1 - aq$. $\square$
# :::
#
# We check both on the bundled tumours {cite:p}`khan2001classification`, by really leaving out the
# first. The control is the same figure with the sample left in.

# %%
tumours = load_dataset("khan_srbct")
unit, new, kinds = normalize(tumours.X.astype(float)), tumours.is_test, tumours.class_names
X, y, X_test, y_test = unit[~new], tumours.y[~new], unit[new], tumours.y[new]
m, member, rho, a = len(X), y == y[0], 0.01, 30.0

G = (X - X.mean(axis=0)) @ (X - X.mean(axis=0)).T
H = 1 / m + G @ np.linalg.inv(G + rho * np.eye(m))
error = 1 - H[0] @ member
error_out = 1 - Ridge(rho).fit(X[1:], member[1:]).predict(X[:1])[0]


def cost(x, A):
    return 1 - (A @ x) @ np.linalg.solve(A @ A.T + np.eye(len(A)) / a, A @ x)


q, q_out = cost(X[0], X[member]), cost(X[0], X[member][1:])
assert np.allclose([error / (1 - H[0, 0]), q / (1 - a * q)], [error_out, q_out])
assert error < error_out / 2
assert q < q_out / 2
table = {"left in": [error, q], "left out": [error_out, q_out]}
pd.DataFrame(table, index=["the ridge's error", "the cost in its own class"]).round(3)

# %% [markdown]
# ## The classifier
#
# :::{prf:algorithm} ReduNetClassifier
# :label: alg-beyond
#
# Scale every sample to unit length. There are $K$ classes.
#
# 1. **Linear evidence.** Regress the one-hot labels, with the $\rho$ of the least error
#    {eq}`eq-beyond-ridge`. Each training sample then has $K$ left-out scores. Model those of each
#    class as a Gaussian, with one covariance for all. Their log-densities, less a term that they
#    share, are affine functions $g_j(x)$.
# 2. **Weights.** Put
#
#    $$
#    e_j(x) = w_1\, g_j(x) - w_2 \log q_j(x) + \tfrac12 \log m_j .
#    $$ (eq-beyond-logits)
#
#    Choose $w_1, w_2 \ge 0$ and $a$ so that the softmax of the *left-out* $e_j$ fits the labels.
# 3. **Layers.** Take the leading principal coordinates of $x - \mu$, append a constant, and scale
#    to unit length: that is $z$. Build ReduNet's layers on the training $z$, each routed by its
#    label. Stop when a layer raises $\Delta R$ by less than half a percent.
# 4. **A new sample** goes through those layers, with the membership
#
#    $$
#    \pi_j \propto \exp\bigl(e_j(x) - \lVert S_{\alpha_j}(Z^j)\, z\rVert\bigr) .
#    $$
#
#    The last $\pi$ is `predict_proba`, and the last $z$ is `transform`.
# :::
#
# The other choices are fixed, and are the same for all data.
#
# - **The grids** have eleven values of $\rho$ and two of $1/a$. They are multiples of the samples'
#   variance, so no unit enters.
# - **The Gaussians** have shrunken means and covariance, because a class may have two samples.
# - **The weights** are penalised, and $w_2$ four times as much as $w_1$. Where both kinds of
#   evidence fit, we found the linear one the safer on a new batch of samples.
# - **The term** $\tfrac12\log m_j$ lies halfway between what accuracy asks for ($\log m_j$) and
#   what balanced accuracy does (0).
# - **Centring** removes the mean that all classes share: a thick direction, which layers hardly
#   move. But it makes the class means {ref}`dependent <ch-dependent-means>`, and the appended
#   constant is Part II's cure for that. It is half of the samples' root mean square distance from
#   $\mu$. There are at most $\max(200, 4K)$ coordinates.
# - **The layers' $\varepsilon^2$** is such that $\alpha = 2K/m$. A class has about $m/K$ samples,
#   so the direction of its mean is about where thick begins. The step is $\eta\alpha = 1$
#   ({prf:ref}`prop-real-step`), and there are at most 30 layers.
#
# These are the layers, as the package builds them.
#
# :::{literalinclude} ../src/orthoclass/_math/classifier.py
# :pyobject: ascend
# :::
#
# ## A worked case
#
# The tumours are of four kinds. Their authors set 63 aside for training, and 20 for testing. We
# looked at those 20 while we chose the penalty on $w_2$, so this is an example and no test.

# %%
genes = [f"gene {i + 1}" for i in range(X.shape[1])]  # our copy has their order, and no names
train, test = (pd.DataFrame(A, columns=genes) for A in (X, X_test))
model = ReduNetClassifier().fit(train, kinds[y])
right = model.predict(test) == kinds[y_test]
print(f"{model.n_layers_} layers; {right.sum()} of {len(right)} test tumours are right")

# %% tags=["hide-input"]
entry = ReduNetClassifier(n_layers=0).fit(train, y)
fig, (left, ax) = plots.subplots(1, 2, figsize=(6.4, 2.9))
left.plot(model.rate_reduction_, color=plots.INK, marker="o", ms=3)
left.set(xlabel="layer", ylabel="$\\Delta R$ (nats)")
for name, rows, labels, line in [("training", train, y, "-"), ("test", test, y_test, "--")]:
    stages = [entry.transform(rows), *model.staged_transform(rows)]
    ax.plot([orthogonality(Z, labels) for Z in stages], line, color=plots.INK, label=name)
ax.set(xlabel="layer", ylabel="mean |cos|", ylim=0)
ax.legend()
assert (np.diff(model.rate_reduction_) > 0).all()
plots.show(
    fig,
    caption="Every layer raises the rate reduction (left), and the class means become orthogonal "
    "with no rectifier (right). The test means follow, but not all the way.",
    alt="A curve that rises and levels off, and two curves that fall towards zero.",
)

# %% [markdown]
# ### Why this answer?
#
# Take a unit sample $x$, its predicted class $j$, and the runner-up $r$. The linear evidence is a
# weighted sum of inner products with the training samples, since $w = X_c(G + \rho I)^{-1}y$ is. So
# is a cost: with the best code $c^j$, it is $q_j = 1 - \langle x, X^j c^j\rangle$. And the
# logarithms differ by a multiple of the costs' difference,
#
# $$
# w_2 (\log q_r - \log q_j) = \kappa\, (q_r - q_j),
# $$
#
# which defines a number $\kappa \ge 0$ for this $x$. So each training sample has one weight
# $\beta_i$: its weight in $w_1(g_j - g_r)$, plus $\kappa$ times its entry of $c^j$, less $\kappa$
# times its entry of $c^r$. Measure all samples from their mean, and put
# $v = \sum_i \beta_i (x_i - \mu)$. Then
#
# $$
# e_j - e_r = \underbrace{\langle v, x - \mu\rangle}_{\text{evidence}} + \text{rest} .
# $$ (eq-beyond-evidence)
#
# The *rest* holds the constants of {eq}`eq-beyond-logits`, and the inner products with $\mu$. The
# *evidence* is a sum in two ways: of $\beta_i\langle x_i - \mu, x - \mu\rangle$ over the training
# samples, and of $v_f\,(x_f - \mu_f)$ over the features $f$. Nothing is sampled or approximated.
# The layers then change the log-odds by at most 1, because a resolvent never lengthens a vector.
#
# Here is the test tumour of which the model is least sure.

# %%
doubtful = model.predict_proba(test).max(axis=1).argmin()
why = model.explain(test.iloc[[doubtful]])

final = why.membership.iloc[-1]
assert np.isclose(why.log_odds.sum(), np.log(final[why.prediction] / final[why.rival]))
assert np.allclose([why.samples.sum(), why.features.sum()], why.log_odds["evidence"])
print(f"{why.prediction} and not {why.rival}; the truth is {kinds[y_test[doubtful]]}")
why.log_odds.round(2).to_frame("log-odds")

# %% tags=["hide-input"]
fig, _ = plots.subplots(figsize=(6.4, 5.4))
fig.clear()
axes = fig.subplot_mosaic("aa;bc", height_ratios=[1, 1.3])
for j, kind in enumerate(kinds):
    axes["a"].plot(why.membership[kind], label=kind, ms=4, **plots.class_style(j))
axes["a"].set(xlabel="layer (0 is the entry)", ylabel="membership")
axes["a"].locator_params(axis="x", integer=True)
axes["a"].legend(loc="center left", bbox_to_anchor=(1, 0.5))
ends = [0, 1, 2, 3, 4, -3, -2, -1]
samples, features = why.samples.iloc[ends], why.features.iloc[ends]
labels = [f"row {i}, {kinds[y[i]]}" for i in samples.index]
axes["b"].barh(labels, samples, color=[plots.COLORS[j] for j in y[samples.index]])
axes["c"].barh(features.index, features, color=plots.GREY)
for key in "bc":
    axes[key].set(xlabel="share of the log-odds", ylim=(7.5, -0.5))
    axes[key].axvline(0, color=plots.INK, lw=0.8)
plots.show(
    fig,
    caption="One answer, explained. Top: the membership, layer by layer. Below: the training "
    "samples and the genes that speak most for the answer, and most against it. A sample of the "
    "rival class speaks for the answer if the new tumour is unlike it.",
    alt="Four nearly level curves, above two bar charts with five bars to the right and three to "
    "the left.",
)

# %% [markdown]
# An explanation can add up and still be useless. So we test it: in each test tumour, set the genes
# that it names to their training mean, and see what becomes of the answer.

# %%
rng, kept = np.random.default_rng(0), {}
ranked = [model.explain(test.iloc[[i]]).features.index for i in range(len(test))]
for name, orders in {"named": ranked, "random": [rng.permutation(genes) for _ in ranked]}.items():
    for n in (10, 30, 100, 300):
        mask = np.array([test.columns.isin(order[:n]) for order in orders])
        erased = test.mask(mask, train.mean(), axis=1)
        kept[name, n] = int((model.predict(erased) == model.predict(test)).sum())
assert kept["named", 300] < kept["random", 300] / 2
plots.show_table(pd.Series(kept).unstack(), "Answers out of 20 that survive, by genes removed.")

# %% [markdown]
# ### What does it know of a class?
#
# `class_directions` gives unit vectors in the input's space. Direction 0 is the one along which the
# linear evidence for a class grows. The next are the axes along which the class itself varies. For
# the tumours they are lists of genes, and for images they are images.

# %%
directions = model.class_directions().droplevel("direction")
directions.apply(lambda row: ", ".join(row.nlargest(4).index), axis=1).to_frame("raised genes")

# %% tags=["hide-input"]
fashion = load_dataset("fashion_mnist_6k")
shown = [1, 2, 7, 8]
rows = np.flatnonzero(np.isin(fashion.y, shown) & ~fashion.is_test)[::2]
pictures = ReduNetClassifier(n_layers=0).fit(fashion.X[rows], fashion.y[rows]).class_directions(3)
fig, axes = plots.subplots(3, 4, figsize=(6.0, 4.7))
for (j, number), vector in pictures.iterrows():
    ax, reach = axes[number, shown.index(j)], vector.abs().max()
    ax.imshow(vector.to_numpy().reshape(28, 28), cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.set(xticks=[], yticks=[], title=fashion.class_names[j] * (number == 0))
    ax.set_ylabel(f"direction {number}" * (j == shown[0]))
plots.show(
    fig,
    caption="Four classes of Fashion-MNIST; red is positive, and blue negative. Direction 0 marks "
    "where a class differs from the others, such as the gap between a trouser's legs. Directions 1 "
    "and 2 show how it varies, such as in width or height.",
    alt="Twelve small red and blue images, in which trousers, pullovers, shoes and bags can be "
    "made out.",
)

# %% [markdown]
# ## Against tuned baselines
#
# Every model gets the same unit-length rows and the same folds. Ridge is `RidgeClassifierCV`. The
# linear SVM, the RBF SVM, logistic regression and shrinkage LDA are scikit-learn's too, each tuned
# on five inner folds. They work in the span of the training rows, which loses nothing and makes
# them much faster. This cell runs what the parameters ask for:
#
# ```bash
# papermill notebooks/beyond.ipynb out.ipynb -p datasets mine.csv -p models ours,baselines
# ```

# %%
loaded, _ = parameters.load_all(datasets)
live = compare(loaded, names, split, repeats, cache)
if csv:
    stored.write_run(csv, live, stored.command("beyond", given), loaded)
show_numbers(report.titled(report.by_dataset(live)[names].T), "Mean test accuracy.")
