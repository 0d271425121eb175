# %% [markdown]
# (ch-redunet)=
# # ReduNet: a layer is a gradient step
#
# We could move the training samples uphill on $\Delta R$, but what would we then do with a new
# sample? ReduNet {cite:p}`chan2022redunet` keeps the steps: each is made of a few matrices, and
# those are a layer of a network. This is called *unrolled optimisation*. The layers are computed
# one after another, with no backpropagation, and each number in them has a meaning: the network is
# a *white box*.
#
# **Aims.** Derive the gradient of $\Delta R$, and read it as a difference of regression residuals.
# See how a layer guesses the class of a sample. Learn why the step that matters is $\eta\alpha$.
#
# **Prerequisites.** {ref}`ch-coding-rate`, and derivatives in one variable. **Time.** About an
# hour.

# %%
import numpy as np
import pandas as pd
import torch

from orthoclass import ReduNet, orthogonality, rate_reduction, reference
from orthoclass.datasets import load_dataset
from orthoclass.experiments.notebook import plots
from orthoclass.experiments.notebook.slider import slider
from orthoclass.experiments.notebook.sphere_plots import sphere_axes

rng = np.random.default_rng(0)


def unit(X):
    return X / np.linalg.norm(X, axis=-1, keepdims=True)


# %% [markdown]
# ## A first look
#
# Here are three classes, bunched together on the unit sphere in $\mathbb{R}^3$, and a ReduNet of 20
# layers. Before you move the slider, predict how far apart the classes will end.

# %%
colours = np.repeat([0, 1, 2], 40)
bunch = unit(unit(np.eye(3) + 0.9)[colours] + 0.08 * rng.normal(size=(120, 3)))
net = ReduNet(n_layers=20).fit(bunch, colours)

# %% tags=["hide-input"]
climb = net.rates()["rate_reduction"]


def draw_layer(layer):
    fig, (left, right) = plots.subplots(1, 2, figsize=(6.4, 3.2), width_ratios=[1.3, 1])
    left = sphere_axes(fig, left, elev=30, azim=40)
    Z = net.training_features(layer)
    for j in range(3):
        left.scatter(*Z[colours == j].T, s=22, depthshade=False, **plots.class_style(j))
    right.plot(climb, color=plots.INK)
    right.plot(layer, climb[layer], "D", color=plots.COLORS[4], ms=7)
    right.set(xlabel="layer", ylabel=r"$\Delta R$ (nats)", ylim=(0, 2), yticks=[0, 1, 2])
    return fig


show_layer = slider(
    draw_layer,
    [0, 1, 4, 8, 20],
    label="layer {}",
    caption="Each layer tightens the classes and moves them apart, until they lie on three "
    "orthogonal lines. Those are near the axes only because the classes began around the diagonal.",
    alt="Left, three clusters of points on a sphere, which shrink and move to right angles. "
    "Right, the rate reduction rises with the layer and levels off.",
)

# %%
show_layer(2)  # try any layer from 0 to 20

# %%
for layer in (0, 5, 20):
    cosine = orthogonality(net.training_features(layer), colours)
    print(f"layer {layer:2}: mean |cos| between the class means {cosine:.3f}")

# %% [markdown]
# ## The gradient
#
# The gradient of a function $f$ of a matrix $Z$ is the matrix $\nabla f$ of its partial
# derivatives, one for each entry of $Z$. By the chain rule, moving $Z$ in a direction $H$ changes
# $f$ at the rate
#
# $$
# \frac{d}{dt} f(Z + tH) \Big|_{t=0} = \sum_{k,i} (\nabla f)_{ki} H_{ki}
# = \operatorname{tr}\bigl((\nabla f)^\top H\bigr).
# $$
#
# So we compute the left side, bring it to the form $\operatorname{tr}(G^\top H)$, and read off
# $\nabla f = G$. (Take an $H$ with a single 1 to see that every entry agrees.) Below, $O(t^2)$
# stands for terms that are at most a constant times $t^2$ for small $t$.
#
# :::{prf:lemma} The derivative of a log-determinant
# :label: lem-logdet-derivative
#
# If $M$ is positive definite and $B$ is a matrix of the same size, then
#
# $$
# \log\det\bigl(M + tB + O(t^2)\bigr) = \log\det M + t \operatorname{tr}(M^{-1}B) + O(t^2).
# $$
# :::
#
# :::{prf:proof}
# With $A = M^{-1}B$, the determinant is $\det M \cdot \det\bigl(I + tA + O(t^2)\bigr)$. The second
# factor is a signed sum of products, each with one entry from every row and every column. A
# product that leaves the diagonal does so in at least two rows. Each entry off the diagonal is of
# order $t$, so that product is $O(t^2)$. There remains the product of the diagonal,
#
# $$
# \prod_k \bigl(1 + tA_{kk} + O(t^2)\bigr) = 1 + t \operatorname{tr} A + O(t^2).
# $$
#
# Take logarithms, and use $\log(1 + x) = x + O(x^2)$. $\square$
# :::
#
# One matrix will now appear in every formula. For $a > 0$, the matrix $I + aZZ^\top$ is positive
# definite ({ref}`ch-primer`). So it has a symmetric inverse, the **resolvent** of $Z$:
#
# $$
# S_a(Z) = \bigl(I + a ZZ^\top\bigr)^{-1}.
# $$ (eq-resolvent)
#
# :::{prf:theorem} The gradient of the rate reduction
# :label: thm-rate-gradient
#
# The gradient of $\frac12 \log\det(I + aZZ^\top)$ is $a S_a(Z) Z$. So for a sample $z_i$ of class
# $j$, column $i$ of $\nabla \Delta R$ is
#
# $$
# g_i = E z_i - \gamma_j C^j z_i ,
# $$ (eq-rate-gradient)
#
# with the *expansion* operator $E = \alpha S_\alpha(Z)$ and the *compression* operators
# $C^j = \alpha_j S_{\alpha_j}(Z^j)$.
# :::
#
# :::{prf:proof}
# *Step 1: move $Z$.* Put $M = I + aZZ^\top$ and $S = M^{-1}$. With $Z + tH$ in place of $Z$, the
# matrix $M$ becomes
#
# $$
# M + t\, a (HZ^\top + ZH^\top) + t^2 a HH^\top .
# $$
#
# *Step 2: differentiate.* By {prf:ref}`lem-logdet-derivative`, half its log-determinant changes
# at the rate
#
# $$
# \tfrac a2 \operatorname{tr}(SHZ^\top) + \tfrac a2 \operatorname{tr}(SZH^\top).
# $$
#
# *Step 3: collect $H$.* We have $\operatorname{tr}(AB) = \operatorname{tr}(BA)$, so the first trace
# is $\operatorname{tr}(Z^\top S H)$. A matrix has the trace of its transpose, and $S^\top = S$, so
# the second is $\operatorname{tr}(H Z^\top S)$, which is the same. The rate is therefore
# $\operatorname{tr}\bigl((aSZ)^\top H\bigr)$, and the gradient is $aSZ$.
#
# *Step 4: add the terms of {eq}`eq-rate-reduction`.* With $a = \alpha$, the gradient of $R$ is
# $EZ$, whose column $i$ is $Ez_i$. In $R^c$, the sample $z_i$ occurs only in the term of its own
# class. That term is $\gamma_j$ times the function above, with $Z^j$ for $Z$ and $\alpha_j$ for
# $a$, so it contributes $\gamma_j C^j z_i$. $\square$
# :::
#
# We compare the formula with PyTorch's automatic derivative of `rate_reduction`, on classes of
# unequal sizes.


# %%
def resolvent(Z, a):
    return np.linalg.inv(np.eye(Z.shape[1]) + a * Z.T @ Z)


def gradient(Z, y, routes, eps2=0.1):
    """E z − γⱼ Cʲ z for each row z, with j taken from routes."""
    m, d = Z.shape
    alpha = d / (m * eps2)
    G = Z @ (alpha * resolvent(Z, alpha))
    for j, m_j in enumerate(np.bincount(y)):
        alpha_j = d / (m_j * eps2)
        G[routes == j] -= m_j / m * Z[routes == j] @ (alpha_j * resolvent(Z[y == j], alpha_j))
    return G


def autograd(f, Z):
    return torch.autograd.functional.jacobian(f, torch.tensor(Z)).numpy()


y = np.repeat([0, 1, 2], [3, 5, 8])
Z = unit(rng.normal(size=(16, 6)))
G, automatic = gradient(Z, y, routes=y), autograd(lambda Z: rate_reduction(Z, y), Z)
pd.DataFrame([G[0], automatic[0]], ["formula, first sample", "autograd"]).round(4)

# %% tags=["checks"]
np.testing.assert_allclose(G, automatic, atol=1e-12, rtol=0)

# %% [markdown]
# The theorem treats all entries of $Z$ as free. If the samples are scaled to unit length *inside*
# the function, the formula is wrong: lengthening a sample then has no effect, so the gradient
# loses its part along that sample.

# %%
held = autograd(lambda Z: rate_reduction(Z / Z.norm(dim=1, keepdim=True), y), Z)
tangent = G - (G * Z).sum(axis=1, keepdims=True) * Z
pd.DataFrame([G[0], tangent[0], held[0]], ["formula", "less that part", "autograd"]).round(4)

# %% tags=["checks"]
np.testing.assert_allclose(tangent, held, atol=1e-12, rtol=0)

# %% [markdown]
# ## The operators are regression residuals
#
# :::{prf:proposition} The resolvent, direction by direction
# :label: prop-resolvent-spectrum
#
# If $u$ is a left singular vector of $Z$ with the singular value $s$, then
#
# $$
# S_a(Z)\, u = \frac{u}{1 + as^2}.
# $$
#
# If $u$ is orthogonal to all samples, then $S_a(Z)\, u = u$. So all eigenvalues of $S_a(Z)$ lie
# in $(0, 1]$.
# :::
#
# :::{prf:proof}
# In the first case $ZZ^\top u = s^2 u$. In the second $Z^\top u = 0$, and the same holds with
# $s = 0$. So $(I + aZZ^\top) u = (1 + as^2) u$. Multiply by $S_a(Z)$ and divide by $1 + as^2$.
# Vectors of these two kinds make up a basis of $\mathbb{R}^d$, so there are no other eigenvalues.
# $\square$
# :::
#
# :::{prf:proposition} The resolvent gives the ridge residual
# :label: prop-ridge-residual
#
# For $a > 0$, the function
#
# $$
# F(w) = \lVert z - Zw \rVert^2 + \tfrac1a \lVert w \rVert^2
# $$
#
# has exactly one minimiser $w^*$, and $z - Zw^* = S_a(Z)\, z$.
# :::
#
# :::{prf:proof}
# By {prf:ref}`prop-primer-ridge` the minimiser is unique. Its residual keeps the share
# $1 - as^2 / (1 + as^2) = 1 / (1 + as^2)$ of $z$ along each singular vector, and the whole part of
# $z$ orthogonal to the span. By {prf:ref}`prop-resolvent-spectrum`, that is $S_a(Z)\, z$. $\square$
# :::
#
# So the resolvent is a soft projection *away* from the samples' span. Here are its eigenvalues for
# three samples in $\mathbb{R}^6$. With a negative $a$ they leave $(0, 1]$.

# %%
_, s, axes = np.linalg.svd(Z[:3])  # the rows of axes are the vectors u
factors = {a: 1 / (1 + a * np.pad(s, (0, 3)) ** 2) for a in (10, -0.2)}
for a, values in factors.items():
    measured = np.diag(axes @ resolvent(Z[:3], a) @ axes.T)
    print(f"a = {a}\n  uᵀSu    {measured.round(3)}\n  formula {values.round(3)}")

# %% tags=["checks"]
for a, values in factors.items():
    np.testing.assert_allclose(axes @ resolvent(Z[:3], a), values[:, None] * axes, atol=1e-12)

# %% [markdown]
# We check {prf:ref}`prop-ridge-residual` with scikit-learn's `Ridge`, on 200 handwritten digits and
# a new one. `Ridge` calls its penalty `alpha`, but the penalty is $1 / \alpha$: with $\alpha$
# itself, the agreement is gone.

# %%
from sklearn.linear_model import Ridge

mnist = load_dataset("mnist_5k")
by_digit = np.argsort(mnist.y, kind="stable").reshape(10, -1).T.ravel()  # 0, 1, ..., 9, 0, 1, ...
images, digits = unit(mnist.X[by_digit].astype(float)), mnist.y[by_digit]
known, known_digits = images[:200], digits[:200]
new, new_digits = images[-300:], digits[-300:]

z, alpha = new[3], 784 / (200 * 0.1)
residual = resolvent(known, alpha) @ z


def ridge_residual(Z, a, z):
    return z - Ridge(alpha=1 / a, fit_intercept=False).fit(Z.T, z).predict(Z.T)


print(f"the residual has length  {np.linalg.norm(residual):.6f} by the resolvent")
for name, a in [("1 / α", alpha), ("α", 1 / alpha)]:
    print(f"with the penalty {name:7} {np.linalg.norm(ridge_residual(known, a, z)):.6f} by Ridge")

# %% tags=["checks"]
np.testing.assert_allclose(ridge_residual(known, alpha, z), residual, atol=1e-10, rtol=0)

# %% tags=["hide-input"]
fig, axes = plots.subplots(2, 4, figsize=(6.4, 3.7))
sources = {
    "all images": (known, alpha),
    "the 3s": (known[known_digits == 3], 10 * alpha),
    "the 4s": (known[known_digits == 4], 10 * alpha),
}
look = {"cmap": "RdBu_r", "vmin": -z.max(), "vmax": z.max()}
for ax in axes.flat:
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
axes[0, 0].imshow(z.reshape(28, 28), **look)
axes[0, 0].set_title("a new image")
axes[1, 0].remove()
for (top, bottom), (name, (A, a)) in zip(axes.T[1:], sources.items(), strict=True):
    left_over = ridge_residual(A, a, z)
    top.imshow((z - left_over).reshape(28, 28), **look)
    top.set_title(f"fit by {name}")
    bottom.imshow(left_over.reshape(28, 28), **look)
    bottom.set_xlabel(f"residual: {np.linalg.norm(left_over):.2f}")
plots.show(
    fig,
    caption="A new 3, its ridge fits (above), and their residuals with their lengths (below). Red "
    "is positive and blue negative. The 200 images together explain it well. Twenty of one class "
    "leave much more, and the 3s leave only a little less than the 4s.",
    alt="A handwritten 3, three approximations of it that grow worse from left to right, and "
    "under them three residual images that grow stronger.",
)

# %% [markdown]
# Since $\gamma_j \alpha_j = \alpha$, both terms of {eq}`eq-rate-gradient` carry the same factor:
#
# $$
# g_i = \alpha \bigl[\, S_\alpha(Z)\, z_i - S_{\alpha_j}(Z^j)\, z_i \,\bigr].
# $$ (eq-gradient-residuals)
#
# A sample *gains* what the whole set cannot explain of it, which spreads the set. It *loses* what
# its own class cannot explain, which tightens the class. What no sample explains is in both
# residuals, and cancels.
#
# Gradient ascent adds $\eta g_i$ to each sample, where the number $\eta > 0$ is the *step*. That
# changes the sample's length, so we scale it back with $\mathcal{P}(z) = z / \lVert z \rVert$, and
# agree that $\mathcal{P}(0) = 0$. The scaling does not undo the gain.
#
# :::{prf:proposition} A small step goes uphill
# :label: prop-step-ascends
#
# Let the samples have unit length, and replace each $z_i$ by $\mathcal{P}(z_i + \eta g_i)$. If
# some $g_i$ is not a multiple of $z_i$, then $\Delta R$ rises for all small enough $\eta > 0$.
# :::
#
# :::{prf:proof}
# We have $\lVert z_i + \eta g_i \rVert^2 = 1 + 2\eta \langle g_i, z_i \rangle + O(\eta^2)$, and
# $(1 + x)^{-1/2} = 1 - x/2 + O(x^2)$. So
#
# $$
# \begin{gathered}
# \mathcal{P}(z_i + \eta g_i) = z_i + \eta h_i + O(\eta^2), \\
# h_i = g_i - \langle g_i, z_i \rangle z_i .
# \end{gathered}
# $$
#
# By the chain rule, the derivative of $\Delta R$ at $\eta = 0$ is
# $\sum_i \langle g_i, h_i \rangle$. As $h_i$ is orthogonal to $z_i$, this equals
# $\sum_i \lVert h_i \rVert^2$, which is positive unless every $h_i$ is zero. $\square$
# :::
#
# The $h_i$ are the rows of `tangent` above. If each sample is compressed towards a class other than
# its own, the step can go downhill.

# %%
eta = 1e-6
print(f"predicted slope      {(tangent**2).sum():7.2f}")
for name, routes in [("own class", y), ("next class", (y + 1) % 3)]:
    after = unit(Z + eta * gradient(Z, y, routes))
    print(f"towards {name:12} {(rate_reduction(after, y) - rate_reduction(Z, y)) / eta:7.2f}")

# %% [markdown]
# ## Membership: a step without the label
#
# The gradient {eq}`eq-rate-gradient` needs the sample's class, and a new sample has no label. The
# residuals offer a guess: the class that leaves the least is the likeliest. A softmax turns their
# lengths into weights, the **membership**
#
# $$
# \pi_j(z) = \frac{\exp(-\lambda \lVert C^j z \rVert)}{\sum_k \exp(-\lambda \lVert C^k z \rVert)} .
# $$ (eq-membership)
#
# The weights are positive and add to 1. As $\lambda$ grows from 0, they gather on the shortest
# $C^j z$.
#
# :::{prf:algorithm} ReduNet
# :label: alg-redunet
#
# Scale the training samples to unit length, and call them $Z$. Then, for each of $L$ layers:
#
# 1. Compute $E$ from $Z$, and each $C^j$ from the samples whose *label* is $j$. Store them.
# 2. Replace each column $z$ of $Z$ by
#
#    $$
#    \mathcal{P}\Bigl(z + \eta \Bigl[Ez - \sum_j \pi_j(z)\, \gamma_j C^j z\Bigr]\Bigr).
#    $$ (eq-redunet-layer)
#
# To transform a new sample, scale it to unit length and apply {eq}`eq-redunet-layer` with the
# stored matrices of each layer in turn.
# :::
#
# As in many deep networks, a layer adds a correction to its input and normalises the sum; the
# softmax is its nonlinearity. We say that $\pi$ *routes* a sample to the classes. It routes the
# training samples too, so a layer is an exact gradient step only where $\pi$ is 1 for the true
# class.
#
# `orthoclass.reference` holds the algorithm as the Multi-ReduNet paper {cite:p}`li_multiredunet`
# prints it, with its misprints mended (see the {ref}`errata <errata-multi-redunet>`). In it,
# `operator(Z, a)` is $a S_a(Z)$, `sphere` is $\mathcal{P}$, and `_membership` is
# {eq}`eq-membership`:
#
# :::{literalinclude} ../src/orthoclass/reference/networks.py
# :pyobject: redunet
# :::
#
# The estimator `ReduNet` takes the faster route of {ref}`ch-woodbury`. We check both against one
# layer written from the formulae. A small $\lambda$ keeps the membership soft, so that every term
# is tested.

# %%
eta, lam, sizes = 0.05, 0.5, np.bincount(y)
alpha, alphas = 6 / (16 * 0.1), 6 / (sizes * 0.1)
x = unit(rng.normal(size=6))

Cx = np.array([a * resolvent(Z[y == j], a) @ x for j, a in enumerate(alphas)])
pi = np.exp(-lam * np.linalg.norm(Cx, axis=1))
pi /= pi.sum()
by_hand = unit(x + eta * (alpha * resolvent(Z, alpha) @ x - (pi * sizes / 16) @ Cx))

settings = {"n_layers": 1, "eta": eta, "lam": lam, "membership": "paper"}
_, literal = reference.redunet(*map(torch.tensor, (Z, y, x[None])), **settings)
fast = ReduNet(**settings).fit(Z, y).transform([x])
print("membership", pi.round(3))
pd.DataFrame([by_hand, *literal.numpy(), *fast], ["formulae", "reference", "estimator"]).round(4)

# %% tags=["checks"]
np.testing.assert_allclose([*literal.numpy(), *fast], [by_hand, by_hand], atol=1e-12, rtol=0)

# %% [markdown]
# ### The membership favours large classes
#
# $\lVert C^j z \rVert$ is the length of a residual times $\alpha_j = d / (m_j \varepsilon^2)$,
# which is smaller for a larger class.
#
# :::{prf:proposition} Which class wins
# :label: prop-membership-bias
#
# Let $\lambda > 0$, and let $\rho_j = \lVert S_{\alpha_j}(Z^j)\, z \rVert$ be the length of the
# residual of class $j$. Then {eq}`eq-membership` has $\pi_j(z) > \pi_k(z)$ exactly when
# $\rho_j / m_j < \rho_k / m_k$.
# :::
#
# :::{prf:proof}
# The two weights have the same denominator, and $\exp(-\lambda t)$ falls as $t$ grows. So
# $\pi_j > \pi_k$ exactly when $\alpha_j \rho_j < \alpha_k \rho_k$. Divide by $d / \varepsilon^2$.
# $\square$
# :::
#
# To win against a class of twice its size, a class must leave less than half the residual. The
# package's default, `membership="balanced"`, drops the factor and takes the softmax of
# $-\lambda \rho_j$; `membership="paper"` is {eq}`eq-membership`. Both use this function:
#
# :::{literalinclude} ../src/orthoclass/_math/networks/membership.py
# :pyobject: membership
# :::
#
# Here is where the first layer sends the 20 test samples of a study of four kinds of tumour. One of
# the 20 is a near copy of a training sample.

# %%
khan = load_dataset("khan_srbct")
train, test = ~khan.is_test, khan.is_test
counts = {"training samples": np.bincount(khan.y[train]), "test samples": np.bincount(khan.y[test])}
sent = {}
for rule in ("paper", "balanced"):
    layer = ReduNet(n_layers=1, membership=rule).fit(khan.X[train], khan.y[train])
    sent[rule] = next(layer.staged_membership(khan.X[test])).argmax(axis=1)
    counts[f"sent there: {rule}"] = np.bincount(sent[rule], minlength=4)
pd.DataFrame(counts, index=khan.class_names).T

# %% tags=["checks"]
classes = [unit(khan.X[train & (khan.y == j)].astype(float)) for j in range(4)]
targets = unit(khan.X[test].astype(float)).T
left_overs = [ridge_residual(Zj, len(targets) / (len(Zj) * 0.1), targets) for Zj in classes]
rho = np.linalg.norm(left_overs, axis=1).T  # a row for each test sample
np.testing.assert_array_equal(sent["paper"], (rho / counts["training samples"]).argmin(axis=1))
np.testing.assert_array_equal(sent["balanced"], rho.argmin(axis=1))

# %% tags=["remove-input"]
right = {rule: (guesses == khan.y[test]).sum() for rule, guesses in sent.items()}
smaller, larger = np.argsort(counts["training samples"]).reshape(2, 2)
assert not counts["sent there: paper"][smaller].any()
plots.say(
    "The paper's rule sends nothing to the two small classes, and is right for "
    f"{right['paper']} of the 20 samples. The balanced rule is right for {right['balanced']}, but "
    f"still sends {counts['sent there: balanced'][larger].sum()} samples to the two large classes, "
    f"where {counts['test samples'][larger].sum()} belong: a larger class has a larger span, and "
    "so tends to leave a shorter residual. A wrong guess pulls the sample towards the wrong class."
)

# %% [markdown]
# (sec-real-step)=
# ## The real step is ηα
#
# The Multi-ReduNet paper sets $\eta = 0.05$. Is that a small step? As in
# {eq}`eq-gradient-residuals`, a layer is $z \mapsto \mathcal{P}(z + \eta\alpha\, Bz)$, with the
# matrix
#
# $$
# B = S_\alpha(Z) - \sum_j \pi_j(z)\, S_{\alpha_j}(Z^j).
# $$ (eq-redunet-bracket)
#
# :::{prf:proposition} What a layer multiplies by
# :label: prop-real-step
#
# 1. The eigenvalues of $B$ lie strictly between $-1$ and $1$, whatever the data.
# 2. Suppose that $\pi_j(z) = 1$. Let $u$ be a left singular vector of $Z$, with the singular value
#    $s$, that is orthogonal to all samples of class $j$. Before it applies $\mathcal{P}$, the layer
#    multiplies the component $\langle u, z \rangle$ by
#
#    $$
#    1 - \eta\alpha\, \frac{\alpha s^2}{1 + \alpha s^2}.
#    $$ (eq-foreign-factor)
# :::
#
# :::{prf:proof}
# For a unit vector $v$ and any resolvent $S$, the number $v^\top S v$ is a weighted mean of the
# eigenvalues of $S$. By {prf:ref}`prop-resolvent-spectrum` it lies in $(0, 1]$, and so does a mean
# of such numbers with the weights $\pi_j$. Hence $v^\top B v$ is a difference of two numbers in
# $(0, 1]$. Taking for $v$ an eigenvector of $B$ gives part 1.
#
# In part 2 the same proposition gives $S_\alpha(Z) u = u / (1 + \alpha s^2)$ and
# $S_{\alpha_j}(Z^j) u = u$. So $Bu = bu$ with $b = -\alpha s^2 / (1 + \alpha s^2)$. As $B$ is
# symmetric, $\langle u, z + \eta\alpha Bz \rangle = (1 + \eta\alpha b) \langle u, z \rangle$.
# $\square$
# :::
#
# By part 1, $Bz$ is always shorter than $z$, so the size of the step is set by $\eta\alpha$. Call a
# direction as in part 2 *foreign*: other classes use it, and class $j$ does not. If it is thick,
# $\alpha s^2 \gg 1$, then {eq}`eq-foreign-factor` is close to $1 - \eta\alpha$.
#
# | step | what a layer does to the foreign part |
# |---|---|
# | $0 < \eta\alpha \le 1$ | shrinks it; at 1, removes nearly all of it |
# | $1 < \eta\alpha < 2$ | overshoots: flips its sign, but still shrinks it |
# | $\eta\alpha > 2$ | flips it and *enlarges* it |
#
# To see this, we train on two classes that lie on orthogonal lines in $\mathbb{R}^{100}$, and send
# in a new sample that is 30° from the first line. The second line is its foreign direction.

# %%
import warnings

from sklearn.exceptions import ConvergenceWarning


def fit_at(step, X, y, n_layers=5):
    """A ReduNet with ηα = step. We go above 2 on purpose, so we silence the warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return ReduNet(n_layers, eta=step * len(X) * 0.1 / X.shape[1]).fit(X, y)


two = np.repeat([0, 1], 10)
lines = np.eye(100)[two]
sample = np.array([[np.sqrt(3) / 2, 1 / 2]]) @ np.eye(2, 100)
alpha = 100 / (20 * 0.1)

for step in (0.5, 1.0, 1.5, 3.0):
    own, foreign = fit_at(step, lines, two, 1).transform(sample)[0, :2] / sample[0, :2]
    # P scales both parts alike, so we undo it by the known factor of the sample's own line.
    measured = foreign / own * (1 + step * (1 / (1 + 10 * alpha) - 1 / (1 + 20 * alpha)))
    predicted = 1 - step * 10 * alpha / (1 + 10 * alpha)
    print(f"ηα = {step}: factor {measured:7.4f}, predicted {predicted:7.4f}")


# %% tags=["hide-input"]
def draw_step(step):
    path = np.vstack([sample, *fit_at(step, lines, two).staged_transform(sample)])[:, :2]
    fig, (left, right) = plots.subplots(1, 2, figsize=(6.4, 2.7), width_ratios=[1, 1.4])
    turn = np.linspace(0, 2 * np.pi, 100)
    left.plot(np.cos(turn), np.sin(turn), color="#d0d0d0", linewidth=1)
    left.axhline(0, color=plots.COLORS[0])
    left.axvline(0, color=plots.COLORS[1])
    left.plot(*path.T, ".-", color=plots.INK, linewidth=0.8)
    left.plot(*path[-1], "D", color=plots.COLORS[4])
    left.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect=1, xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    left.set(xlabel="own line", ylabel="foreign line")
    right.axhline(0, color=plots.COLORS[0])
    right.plot(path[:, 1], "o-", color=plots.INK, linewidth=1)
    right.plot(5, path[-1, 1], "D", color=plots.COLORS[4])
    right.set(xlabel="layer", ylabel="foreign part", ylim=(-1.1, 1.1), yticks=[-1, 0, 1])
    return fig


show_step = slider(
    draw_step,
    [0.5, 1, 1.5, 2, 2.3, 3],
    label="ηα = {}",
    caption=r"The path of one new sample through five layers; the diamond is its end. Below "
    r"$\eta\alpha = 2$ it closes in on its class. Above 2 it swings wider until it is nearer to "
    "the other line. The membership then changes, and the same happens about that line.",
    alt="Left, a path of points on a circle with two crossing lines. Right, the foreign part of "
    "the sample by layer: it decays for small steps and oscillates for large ones.",
)

# %%
show_step(1.8)  # try your own ηα

# %% [markdown]
# Real classes are not orthogonal, but on wide data each spans few of the directions, and most of
# the others are nearly foreign to it. Since $\alpha = d / (m\varepsilon^2)$, the paper's
# $\eta = 0.05$ and $\varepsilon^2 = 0.1$ give $\eta\alpha = d / (2m)$. **So on such data the
# paper's step is too long once there are more than four features for each training sample.** We try
# three training sets of MNIST images, and classify 300 new images by the nearest training feature.


# %% tags=["nbval-ignore-output"]
def accuracy(net, X, y, X_new, y_new):
    nearest = (net.transform(X_new) @ net.transform(X).T).argmax(axis=1)
    return np.mean(y[nearest] == y_new)


steps = np.array([0.25, 0.5, 1, 2, 3, 4, 8])
scores = {}
for m in (30, 80, 200):
    data = images[:m], digits[:m]
    scores[m] = np.array([accuracy(fit_at(step, *data), *data, new, new_digits) for step in steps])
pd.DataFrame(scores, steps).rename_axis(index="ηα", columns="accuracy at m =").round(2)

# %% tags=["checks"]
for values in scores.values():
    assert values[steps > 2].max() < values[steps <= 2].min() / 2

# %% tags=["hide-input"]
fig, (left, right) = plots.subplots(1, 2, figsize=(6.4, 3.0), sharey=True)
for (m, values), dashes in zip(scores.items(), [":", "--", "-"], strict=True):
    look = {"color": plots.INK, "linestyle": dashes, "marker": ".", "linewidth": 1.3}
    left.semilogx(steps * m * 0.1 / 784, values, **look)
    right.semilogx(steps, values, label=f"$m = {m}$", **look)
left.axvline(0.05, color=plots.GREY, linewidth=1)
left.set(xlabel=r"$\eta$", ylabel="accuracy on new images", ylim=(0, 1))
right.set_xticks([0.25, 0.5, 1, 2, 4, 8], ["¼", "½", "1", "2", "4", "8"])
right.minorticks_off()
right.set(xlabel=r"$\eta\alpha$")
right.legend(loc="lower left")
plots.show(
    fig,
    caption=r"The same runs, drawn against $\eta$ and against $\eta\alpha$. Each training set "
    r"collapses at its own $\eta$, and all between $\eta\alpha = 2$ and 3. The vertical line "
    r"is $\eta = 0.05$, which the Multi-ReduNet paper uses for all datasets in its main table.",
    alt="Two panels of three accuracy curves that drop to chance. On the left they drop at "
    "different places, and on the right at the same place.",
)

# %% [markdown]
# This is why `eta="auto"`, the default, sets $\eta = 1 / \alpha$, and why `fit` warns above
# $\eta\alpha = 2$. In the package's layer, `step` is that product, `expand` gives the residual of
# all samples, and `compress` adds up each $\pi_j$ times the residual of class $j$. So their
# difference is $Bz$. (`P` holds the products of $z$ with the classes' matrices, from which come
# both the membership and the residuals.)
#
# :::{literalinclude} ../src/orthoclass/_math/networks/redunet.py
# :pyobject: JointLayer.forward
# :dedent:
# :::
#
# :::{literalinclude} ../src/orthoclass/_math/networks/redunet.py
# :pyobject: JointLayer.advance
# :dedent:
# :::
#
# The limit of 2 is not a law for all data. Where every class reaches into nearly all the directions
# that the data use, few directions are foreign, and a longer step may do little harm. That is usual
# on *tall* data, with more samples than features, and on data with many columns but a low rank,
# such as enlarged images. ({ref}`ch-steps` has the evidence on the paper's datasets.) Here are 1000
# digits of only 64 pixels:

# %%
small = load_dataset("digits")
data = small.X[:1000], small.y[:1000]
tall = [accuracy(fit_at(step, *data), *data, small.X[1000:], small.y[1000:]) for step in (1, 4)]
print(f"accuracy {tall[0]:.2f} at ηα = 1, and {tall[1]:.2f} at ηα = 4")

# %% tags=["checks"]
assert min(tall) > 0.95

# %% [markdown]
# ## The authors' experiment: three Gaussians
#
# Do the layers reach the optimum of $\Delta R$, and do new samples follow? ReduNet's authors ask
# this of three Gaussian clouds on the sphere in $\mathbb{R}^3$. We take the settings from their
# released code (the README's command for `gaussian3d.py`, in
# [redunet_paper](https://github.com/ryanchankh/redunet_paper)): 500 samples a class, centred on the
# coordinate axes with a standard deviation of 0.1, and 2000 layers with $\eta = 0.5$ and
# $\varepsilon^2 = 0.1$. On such tall data that is a tiny step, which is why so many layers are
# needed. The best that three classes can do in three dimensions is three orthogonal lines
# ({ref}`ch-optimum`).

# %%
cloud = np.repeat([0, 1, 2], 500)
seen, unseen = unit(np.eye(3)[cloud] + 0.1 * np.random.default_rng(0).normal(size=(2, 1500, 3)))
deep = ReduNet(n_layers=2000, eta=0.5, eps2=0.1, membership="paper").fit(seen, cloud)
after = deep.transform(unseen)

same, best = cloud[:, None] == cloud, rate_reduction(np.eye(3)[cloud], cloud)
print(f"ηα = {deep.eta_ * deep.alpha_:.2f}; three orthogonal lines have ΔR = {best:.3f}")
for name, A in [("before", unseen), ("after", after)]:
    cosines = np.abs(A @ A.T)
    print(
        f"new samples {name:6}: ΔR = {rate_reduction(A, cloud):.3f}, mean |cos| "
        f"{cosines[same].mean():.3f} within a class and {cosines[~same].mean():.3f} between"
    )

# %% tags=["checks"]
assert rate_reduction(after, cloud) > best - 1e-3

# %% tags=["hide-input"]
fig, axes = plots.subplots(1, 2, figsize=(5.6, 2.6))
for ax, title, A in zip(axes, ["input", "after 2000 layers"], [unseen, after], strict=True):
    ax = sphere_axes(fig, ax, elev=30, azim=40)
    ax.set_title(title)
    for j in range(3):
        ax.scatter(*A[cloud == j][:100].T, s=12, depthshade=False, **plots.class_style(j))
plots.show(
    fig,
    caption="A hundred new samples of each class, before and after the network. Each cloud shrinks "
    "to a point. The centres were orthogonal from the start, so this experiment shows only "
    "compression.",
    alt="Two spheres. On the first are three round clouds of points, and on the second three dots.",
)

# %% [markdown]
# ## What to remember
#
# - The gradient of $\Delta R$ at a sample is $\alpha$ times a difference of two ridge residuals:
#   that of all samples, less that of its own class.
# - A layer is one step along it, followed by a return to the sphere. A softmax of the class
#   residuals stands in for the label. As the paper defines it, it favours large classes.
# - The step is $\eta\alpha$, not $\eta$. A layer multiplies the foreign part of a sample by about
#   $1 - \eta\alpha$, so above 2 that part grows. This ruins the network where each class spans few
#   of the directions that the data use.
#
# ## Exercises
#
# :::{exercise} Where the layers stop
# :label: ex-redunet-fixed-point
#
# Let the samples have unit length, let the classes be orthogonal to each other, and let all
# nonzero singular values of $Z^j$ be equal, say to $s_j$. Prove that a layer which routes every
# training sample to its own class moves none of them, whatever $\eta > 0$ is.
# :::
#
# :::{solution-start} ex-redunet-fixed-point
# :class: dropdown
# :::
#
# A sample $z$ of class $j$ is a combination of the left singular vectors of $Z^j$, so
# $Z^j (Z^j)^\top z = s_j^2 z$. The other classes are orthogonal to it, so $ZZ^\top z = s_j^2 z$
# too. As in {prf:ref}`prop-resolvent-spectrum`, {eq}`eq-gradient-residuals` becomes
#
# $$
# g = \alpha \Bigl[\frac{1}{1 + \alpha s_j^2} - \frac{1}{1 + \alpha_j s_j^2}\Bigr] z .
# $$
#
# Since $\alpha_j \ge \alpha$, the factor of $z$ is not negative. So $z + \eta g$ is a positive
# multiple of $z$, and $\mathcal{P}$ takes it back to $z$. The two lines above are such a case.

# %%
stay = fit_at(5, lines, two).training_features()
print(f"five layers at ηα = 5 move the two lines by {np.abs(stay - lines).max():.6f}")

# %% tags=["checks"]
np.testing.assert_allclose(stay, lines, atol=1e-10)

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} The membership as a classifier
# :label: ex-redunet-classifier
#
# With `Ridge` alone, write a classifier that gives each of the 300 `new` images to the class of
# `known` that leaves the shortest residual. Check it against the first layer's membership. Does
# the choice between `"paper"` and `"balanced"` matter here?
# :::
#
# :::{solution-start} ex-redunet-classifier
# :class: dropdown
# :::
#
# `Ridge` takes many targets at once, as columns. All classes have 20 images, so the two rules pick
# the same class ({prf:ref}`prop-membership-bias`).

# %%
alpha_j = 784 / (20 * 0.1)
residuals = [ridge_residual(known[known_digits == j], alpha_j, new.T) for j in range(10)]
guesses = np.linalg.norm(residuals, axis=1).argmin(axis=0)
print(f"accuracy {np.mean(guesses == new_digits):.2f}")
for rule in ("paper", "balanced"):
    layer = ReduNet(n_layers=1, membership=rule).fit(known, known_digits)
    sent[rule] = next(layer.staged_membership(new)).argmax(axis=1)
    print(f"the {rule} rule agrees on {np.sum(sent[rule] == guesses)} of {len(new)} images")

# %% tags=["checks"]
np.testing.assert_array_equal(list(sent.values()), [guesses, guesses])

# %% [markdown]
# :::{solution-end}
# :::
#
# :::{exercise} Predict, then run: does the objective warn us?
# :label: ex-redunet-warning
#
# On the 200 `known` images, accuracy collapses between $\eta\alpha = 1$ and 4. Suppose that you
# had no test set, and watched only $\Delta R$ of the training features, with `rates()`. Which of
# the two steps would you choose?
# :::
#
# :::{solution-start} ex-redunet-warning
# :class: dropdown
# :::
#
# The wrong one: the large step climbs faster. A training sample is one of the predictors in both
# of its regressions, so both residuals are tiny and it takes a short step. A new sample leaves a
# long residual in every class, and takes a long one. The objective sees only the training samples.

# %%
climbs, moves = {}, {}
for step in (1, 4):
    climbs[step] = rates = fit_at(step, known, known_digits).rates()["rate_reduction"]
    first = fit_at(step, known, known_digits, n_layers=1)
    moves[step] = [np.linalg.norm(first.transform(A) - A, axis=1).mean() for A in (known, new)]
    print(f"ηα = {step}: ΔR by layer {rates.round().astype(int).tolist()}")
    print("  layer 1 moves a training image by {:.2f}, a new one by {:.2f}".format(*moves[step]))

# %% tags=["checks"]
assert all(of_new > 5 * of_known for of_known, of_new in moves.values())
assert np.all(climbs[4][1:] > climbs[1][1:])

# %% [markdown]
# :::{solution-end}
# :::
