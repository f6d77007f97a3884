"""The grammars, priors and likelihoods of structural forms, against independent calculations."""

from itertools import combinations, product

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime, minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp, stirling2

import bnp
from bnp.grammars import forms
from bnp.grammars.forms import Graph
from bnp.grammars.forms.gaussian import Features
from bnp.grammars.forms.graph import Nearness, squared_distances
from bnp.grammars.forms.observations import from_features, from_similarities
from bnp.grammars.forms.relations import Relation

NAMES = ("partition", "chain", "order", "ring", "hierarchy", "tree", "grid", "cylinder")
TRIANGLE = Graph.of([(0, 1), (1, 2), (2, 0)], [0, 0, 1, 2, 2])
seeds = st.integers(0, 2**31)


def moves(form, graph, rng):
    """Every move of the search, with entities and nodes at random places."""
    n = len(graph.homes)
    points = rng.normal(size=(n + graph.size, 3))
    near = Nearness.of(squared_distances(points @ points.T), n, reach=n + graph.size)
    for node in range(graph.size):
        yield from form.node_moves(graph, node, near, rng)
    for entity in range(n):
        yield from form.entity_moves(graph, entity, near)


def wandered(form, n, rng, steps=6):
    graph = form.seed(n)
    for _ in range(steps):
        options = list(moves(form, graph, rng))
        graph = options[rng.integers(len(options))].settled()
    return graph


def belongs(name, graph):
    k, held, links = graph.size, graph.occupied(), graph.links()
    degrees = np.bincount(np.array(links, int).ravel(), minlength=k)
    connected = connected_components(graph.adjacency(), directed=False)[0] == 1
    spanning, full = connected and len(links) == k - 1, len(held) == k
    entering, leaving = (graph.adjacency().sum(axis=axis).max() for axis in (0, 1))
    if name in ("grid", "cylinder"):
        down, across = graph.factors
        return (
            belongs("chain", down)
            and belongs("chain" if name == "grid" else "ring", across)
            and k == down.size * across.size
            and len(links) == down.size * len(across.links()) + across.size * len(down.links())
            and (graph.homes == down.homes * across.size + across.homes).all()
        )
    return {
        "partition": full and not links,
        "chain": full and spanning and max(entering, leaving) <= 1,
        "order": full and spanning and max(entering, leaving) <= 1,
        "ring": full
        and connected
        and len(graph.edges) == k * (k > 1)
        and max(entering, leaving) <= 1,
        "hierarchy": full and spanning and entering <= 1,
        "tree": spanning
        and all(d == (min(k - 1, 1) if v in held else 3) for v, d in enumerate(degrees)),
    }[name]


@pytest.mark.parametrize("name", NAMES)
@given(seed=seeds)
def test_moves_and_borrowed_graphs_stay_within_the_form(name, seed):
    rng, form = np.random.default_rng(seed), bnp.registry.forms.get(name)()
    graph = wandered(form, 6, rng, rng.integers(5))
    other = wandered(bnp.registry.forms.get(NAMES[seed % 8])(), 6, rng, 4)
    options = list(moves(form, graph, rng))
    for made in [*options[:: len(options) // 15 + 1], *form.adapt(other)]:
        assert belongs(name, made), made
    assert len(np.unique(form.layout(graph), axis=0)) == graph.size


@pytest.mark.parametrize(
    ("name", "directed", "count"),
    [
        ("partition", False, 15),
        ("chain", False, 1 + 7 + 6 * 3 + 12),
        ("chain", True, 75),
        ("order", True, 75),
        ("ring", False, 1 + 7 + 6 + 3),
        ("ring", True, 1 + 7 + 6 * 2 + 6),
        ("hierarchy", False, 1 + 7 + 6 * 3 + 16),
        ("hierarchy", True, 1 + 7 * 2 + 6 * 9 + 64),
        ("tree", False, 1 + 7 + 6 + 3),
    ],
)
def test_moves_reach_every_graph_and_the_prior_sums_to_one_over_them(name, directed, count):
    form, rng = bnp.registry.forms.get(name)(), np.random.default_rng(0)
    waiting, found = [form.seed(4)], {}
    while waiting:
        graph = waiting.pop().settled()
        if found.setdefault(graph.signature(directed), graph) is graph:
            waiting += moves(form, graph, rng)
    assert len(found) == count
    assert logsumexp([form.log_prior(g, directed) for g in found.values()]) == pytest.approx(0)


def test_the_priors_of_products_have_the_closed_forms():
    n, grid, cylinder = 5, 0, 0
    ways = {k: np.prod(range(1, k + 1)) * stirling2(n, k, exact=True) for k in range(1, n + 1)}
    for (k, down), (j, across) in product(ways.items(), repeat=2):
        weight = np.exp(-3 * k * j)
        cylinder += weight * down / (1 + (k > 1)) * across / j / (1 + (j > 2))
        if k == 1:
            grid += weight * across / (1 + (j > 1))
        elif k <= j:
            grid += weight * (down * across / 4 if k < j else (down**2 - 2 * down) / 8 + down / 2)
    assert forms.Grid().log_total(n, False) == pytest.approx(np.log(grid), abs=1e-12)
    assert forms.Cylinder().log_total(n, False) == pytest.approx(np.log(cylinder), abs=1e-12)


def test_the_stored_graphs_have_their_stored_scores(published):
    tables = published("kemp2008_synthetic") | published("kemp2008")
    edges = tables["reference_edges"].groupby(["dataset", "form"])
    assert len(tables["reference_scores"]) == 19
    for (name, form), own in edges:
        stored = tables["reference_scores"].set_index(["dataset", "form"]).loc[name, form]
        values = tables.get(name, tables["trials"]).iloc[:, 1:].to_numpy(float)
        pairs, n = np.sort(own[["node_a", "node_b"]].to_numpy() - 1, axis=1), len(values)
        homes = dict(pairs[pairs[:, 0] < n])
        graph = Graph.of(pairs[pairs[:, 0] >= n] - n, [homes[i] - n for i in range(n)])
        fit = from_features(values).fit(graph)
        score = fit.log_evidence + bnp.registry.forms.get(form)().log_prior(graph)
        assert score == pytest.approx(stored["log_score"], abs=0.02)
        assert np.exp(fit.log_weights[0]) == pytest.approx(stored["sigma"], rel=0.01)


def plain_covariance(graph, x):
    n = len(graph.homes)
    matrix = np.diag(np.r_[np.full(n, np.exp(-2 * x[0])), np.zeros(graph.size)])
    pairs = [*enumerate(graph.homes + n), *((a + n, b + n) for a, b in graph.links())]
    for pair, weight in zip(pairs, np.exp(x[1:]), strict=True):
        matrix[np.ix_(pair, pair)] += weight * np.array([[1, -1], [-1, 1]])
    return np.linalg.inv(matrix)[:n, :n]


@pytest.mark.parametrize("gaps", [False, True])
def test_the_evidence_is_laplaces_by_numerical_derivatives(gaps):
    values = forms.simulate(TRIANGLE, 60)
    values[0, :10] = values[3, 5:20] = np.nan if gaps else 1
    centred = values - np.nanmean(values)
    whole = centred[:, ~np.isnan(centred).any(axis=0)]
    scaled = centred / np.sqrt((whole**2).mean(axis=1).max())
    patterns = np.unique(~np.isnan(scaled.T), axis=0)

    def loss(x):
        covariance, total = plain_covariance(TRIANGLE, x), 0
        for seen in patterns:
            columns = scaled[seen][:, (np.isnan(scaled.T) != seen).all(axis=1)]
            normal = stats.multivariate_normal(cov=covariance[np.ix_(seen, seen)])
            total += normal.logpdf(columns.T).sum()
        return -total - (stats.expon.logpdf(np.exp(-x), scale=0.4) - x).sum()

    best = minimize(loss, np.ones(9))
    hessian = approx_fprime(best.x, lambda x: approx_fprime(x, loss, 1e-4), 1e-4)
    evidence = 9 / 2 * np.log(2 * np.pi) - best.fun - np.linalg.slogdet(hessian)[1] / 2
    expected = evidence + forms.Ring().log_prior(TRIANGLE)
    assert forms.score(values, "ring", TRIANGLE) == pytest.approx(expected, abs=0.005)


@given(seed=seeds)
def test_the_evidence_ignores_order_units_and_origin(seed):
    rng = np.random.default_rng(seed)
    graph = wandered(bnp.registry.forms.get(NAMES[seed % 8])(), 6, rng, 3)
    values, order = forms.simulate(graph, 50, seed=seed), rng.permutation(6)
    fit = from_features(values).fit(graph, tolerance=1e-8)
    other = from_features(1e6 * values[order, ::-1] - 3e7)
    moved = other.fit(Graph.of(graph.edges, graph.homes[order]), tolerance=1e-8)
    assert fit.converged
    assert moved.log_evidence == pytest.approx(fit.log_evidence, abs=0.01)


def test_the_covariance_in_jax_has_gradients_and_is_that_of_the_draws(float64):
    weights = np.r_[np.full(5, 10.0), np.full(3, 2.5)]
    x = np.log(np.r_[3, weights])
    expected = plain_covariance(TRIANGLE, x)
    trace = jax.jit(jax.value_and_grad(lambda w: forms.covariance(TRIANGLE, w, 3.0).trace()))
    value, slopes = trace(weights)
    assert value == pytest.approx(expected.trace())
    numerical = approx_fprime(x, lambda x: plain_covariance(TRIANGLE, x).trace(), 1e-6)
    np.testing.assert_allclose(slopes * weights, numerical[1:], atol=1e-5)
    np.testing.assert_allclose(np.cov(forms.simulate(TRIANGLE, 200_000)), expected, atol=0.03)


def test_similarities_count_as_features_and_gaps_add_no_dependence():
    markov = 0.7 ** np.abs(np.subtract.outer(range(5), range(5)))
    direct = Features(markov[None], [200]).fit(TRIANGLE).log_evidence
    score = forms.score(5 * markov, "ring", TRIANGLE, features=200)
    assert score - forms.Ring().log_prior(TRIANGLE) == pytest.approx(direct, abs=0.01)
    banded = np.where(markov > 0.6, markov, np.nan)
    np.testing.assert_allclose(from_similarities(banded).pooled, markov, atol=1e-3)


def plain_relation(matrix, homes, related):
    blocks = []
    pairs = [(i, j) for i, j in np.argwhere(~np.isnan(matrix)) if i != j]
    for a, b in product(range(len(related)), repeat=2):
        if cells := [matrix[i, j] for i, j in pairs if (homes[i], homes[j]) == (a, b)]:
            blocks.append((sum(cells), len(cells), related[a, b]))
    events, cells, on = map(np.array, zip(*blocks, strict=True))
    strengths, rates = 2.0 ** np.arange(-4, 6), np.linspace(0.05, 0.95, 10)
    if np.nanmax(matrix) > 1:
        pseudo = [cells * h * np.where(on, r, 1 - r) for r, h in product(rates[5:], strengths)]
        orders = stats.multinomial.logpmf(events, events.sum(), np.ones(len(on)) / len(on))
        orders += events.sum() * np.log(len(on)) + events @ np.log(cells)
        each = stats.dirichlet_multinomial.logpmf(events, pseudo, events.sum())
        return logsumexp(each) - np.log(len(each)) - orders
    yes = np.outer(rates, strengths)[..., None]
    each = stats.betabinom.pmf(events, cells, yes, strengths[:, None] - yes)
    each /= stats.binom.pmf(events, cells, 0.5) * 2.0**cells
    off, along = (each[..., side].prod(axis=-1).mean(axis=1) for side in (~on, on))
    return np.log(np.mean([off[i] * along[j] for i in range(10) for j in range(i, 10)]))


@given(seed=seeds, most=st.sampled_from([1, 4]))
def test_a_relations_evidence_is_that_of_scipys_distributions(seed, most):
    rng = np.random.default_rng(seed)
    matrix = np.where(rng.random((6, 6)) < 0.1, np.nan, rng.integers(0, most + 1, (6, 6)))
    graph = Graph.of([(0, 1), (1, 2)], rng.permutation(6) % 3)
    steps, ranks, inside = np.eye(3, k=1) > 0, np.eye(3) < np.tri(3).T, np.eye(3) > 0
    for form, directed, readings in (
        (forms.Chain(), False, [steps | steps.T]),
        (forms.Chain(), True, [steps, steps.T]),
        (forms.Order(), True, [ranks, ranks.T]),
    ):
        versions = [own | extra for own in readings for extra in (False, inside)]
        expected = [plain_relation(matrix, graph.homes, related) for related in versions]
        found = Relation(matrix, form, directed).log_evidences([graph])[0]
        np.testing.assert_allclose(found, expected)


def test_the_evidence_of_symmetric_links_sums_to_one():
    graph, evidences = Graph.of([(0, 1)], [0, 0, 1, 1]), []
    rows, columns = np.array(list(combinations(range(4), 2))).T
    for links in product((0, 1), repeat=6):
        matrix = np.zeros((4, 4))
        matrix[rows, columns] = matrix[columns, rows] = links
        evidences.append(Relation(matrix, forms.Chain(), False).log_evidences([graph])[0])
    np.testing.assert_allclose(logsumexp(evidences, axis=0), 0, atol=1e-12)


@pytest.mark.parametrize(
    ("edges", "homes", "message"),
    [
        ([], [0, 0, 1], "3 entities, not 5"),
        ([(1, 2)], [0] * 5, "node 1 is not connected"),
        ([(0, 0)], [0] * 5, "each edge two nodes"),
        ([], [-1] * 5, "numbered from 0"),
    ],
)
def test_a_faulty_graph_is_refused(edges, homes, message):
    with pytest.raises(bnp.InputError, match=message):
        forms.score(forms.simulate(TRIANGLE, 8), "chain", Graph.of(edges, homes))
