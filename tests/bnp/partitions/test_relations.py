import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from scipy.special import betaln
from sklearn.metrics import adjusted_rand_score

import bnp
from bnp import partitions as p
from bnp.io.links import read_cells
from bnp.partitions.relations.network import read_network
from bnp.partitions.relations.relation import Relation, Shape
from bnp.partitions.relations.sampler import RelationsRunner
from bnp.partitions.relations.split_merge import split_or_merge
from bnp.partitions.relations.state import System, beta_of
from experiments.planted import block_chances, sparse_communities
from tests import sampler_checks as checks

ALPHAS, SIZES, CENTRE = (0.5, 2.0), [4, 2], np.array([6.0, 0.7])
SHAPES = (Shape((0, 0), True), Shape((0, 1, 0), True, (0, 2)), Shape((0, 0, 0), False))


def block_of(shape, cell, labels):
    block = [labels[kind][entity] for kind, entity in zip(shape.types, cell, strict=True)]
    return (*sorted(block[::2]), block[1]) if shape.mirrored else tuple(block)


def world(labels, betas, rng):
    """Each relation as an array. The first two have gaps, and the last is mostly unknown."""
    arrays = []
    for shape, beta in zip(SHAPES, betas, strict=True):
        array, chances = np.zeros([SIZES[kind] for kind in shape.types]), {}
        for cell in np.ndindex(array.shape):
            chance = chances.setdefault(block_of(shape, cell, labels), rng.beta(*beta))
            array[cell] = rng.random() < chance
            if shape.mirrored:
                array[cell[::-1]] = np.nan if cell[0] == cell[2] else array[cell]
        arrays.append(array)
    arrays[0][0, 1] = np.nan
    arrays[2].reshape(-1)[np.arange(64) % 3 > 0] = np.nan
    return arrays


def runner_at(arrays, labels, rng):
    listed = [
        array != 0 if s.closed else ~np.isnan(array)
        for s, array in zip(SHAPES, arrays, strict=True)
    ]
    relations = [
        Relation(s, np.argwhere(at), a[at]) for s, a, at in zip(SHAPES, arrays, listed, strict=True)
    ]
    system = System.of(relations, SIZES, [CENTRE] * 3, p.PartitionPrior.among(np.array(ALPHAS)))
    runner = RelationsRunner(system, lambda _: list(map(np.array, labels)), rng)
    runner.begin()
    return runner


def joint(arrays, labels):
    total = np.prod([np.mean([checks.crp_probability(z, a) for a in ALPHAS]) for z in labels])
    for shape, array in zip(SHAPES, arrays, strict=True):
        counts = {}
        for cell in np.ndindex(array.shape):
            if not np.isnan(array[cell]) and not (shape.mirrored and cell[0] > cell[2]):
                own = counts.setdefault(block_of(shape, cell, labels), np.array(beta_of(CENTRE)))
                own[int(1 - array[cell])] += 1
        total *= np.exp(sum(betaln(*own) - betaln(*beta_of(CENTRE)) for own in counts.values()))
    return total


@pytest.mark.parametrize("moves", ["gibbs", "split-merge", "given chances"])
def test_each_move_matches_enumeration(moves, float64):
    rng = np.random.default_rng(0)
    arrays = world([(0, 0, 1, 1), (0, 1)], [(2, 2)] * 3, rng)
    states = itertools.product(*map(checks.partitions, SIZES))
    exact = {labels: joint(arrays, labels) for labels in states}
    runner, seen = runner_at(arrays, [(0, 0, 1, 1), (0, 1)], rng), []
    if moves == "given chances":  # It keeps the numbers of clusters.
        exact = {labels: w for labels, w in exact.items() if [*map(max, labels)] == [1, 1]}
    for _ in range(2400 if moves == "given chances" else 700):
        if moves == "given chances":
            runner.move_all()
        for kind in [0, 1] * 2 * (moves == "gibbs"):
            runner.move_some(kind)
        for kind in [0, 0, 0, 1] * 15 * (moves == "split-merge"):
            split_or_merge(runner.state, kind, rng)
        labels = zip(runner.state.labels, SIZES, strict=True)
        seen.append(tuple(checks.in_order(own[:n]) for own, n in labels))
    checks.assert_frequencies(seen, exact, thinning=6 if moves == "given chances" else 1)
    assert runner.draw().log_joint == pytest.approx(np.log(exact[seen[-1]]))


def test_the_chain_keeps_the_joint_distribution(float64):
    rng, before, after = np.random.default_rng(1), [], []

    def measure(state, arrays):
        logs, z = np.log(np.ravel(state.priors)), state.labels[0][:4]
        unlike = np.nansum(np.abs(arrays[0][:, None] - arrays[0]), axis=2)
        counts = [np.count_nonzero(state.counts(kind)) for kind in (0, 1)]
        return np.r_[logs, logs**2, counts, z[0] == z[1], ((z[:, None] == z) * unlike).sum()]

    for _ in range(600):
        labels = [checks.crp_draw(n, rng.choice(ALPHAS), rng) for n in SIZES]
        priors = CENTRE * np.exp(rng.normal(0, 2, (3, 2)))
        arrays = world(labels, map(beta_of, priors), rng)
        runner = runner_at(arrays, labels, rng)
        runner.state.priors = list(priors)
        before.append(measure(runner.state, arrays))
        runner.sweep()
        after.append(measure(runner.state, arrays))
    checks.assert_same_joint(before, after)


def planted(seed):
    """People who know people, and like things."""
    rng = np.random.default_rng(seed)
    people, things = rng.permutation(60) % 4, rng.permutation(30) % 3
    chances = {
        "knows": block_chances((4, 4), rng)[np.ix_(people, people)],
        "likes": block_chances((4, 3), rng)[np.ix_(people, things)],
    }
    return (
        {k: 1.0 * (rng.random(c.shape) < c) for k, c in chances.items()},
        chances,
        (people, things),
    )


def recovered(found, truth):
    return all(
        adjusted_rand_score(*z) > 0.95 for z in zip(truth, found.labels.values(), strict=True)
    )


@pytest.mark.slow
def test_planted_blocks_are_recovered_on_nine_seeds_of_ten():
    worlds = [planted(seed) for seed in range(100, 110)]
    assert sum(recovered(p.discover_relations(links), truth) for links, _, truth in worlds) >= 9


@pytest.mark.slow
def test_a_large_sparse_relation_is_recovered():
    links, truth = sparse_communities(6000, 6, 10, np.random.default_rng(0))
    assert adjusted_rand_score(truth, p.discover_relations(links).labels["entity"]) > 0.95


@pytest.mark.slow
def test_kinship_clusters_follow_section_sex_and_age(published):
    tables = published("alyawarra")
    groups = tables["people"].groupby(["section", "sex_code", "older_than_45"]).ngroup()
    runs = [p.discover_relations(tables["trials"], seed=seed, sweeps=100) for seed in range(5)]
    assert np.median([adjusted_rand_score(groups, run.labels["person"]) for run in runs]) > 0.55


def test_two_relations_share_a_type_and_predict_hidden_links(tmp_path):
    links, chances, truth = planted(0)
    hidden = np.random.default_rng(0).random((60, 60)) < 0.2
    links["knows"][hidden] = np.nan
    found = p.discover_relations(links, types={"likes.column": "thing"}, sweeps=20)
    assert recovered(found, truth)
    bnp.save(found, tmp_path / "relations.nc")
    again = p.Relations.restore(tmp_path / "relations.nc")
    predicted = again.predict(np.argwhere(hidden), "knows")["probability"]
    assert np.abs(predicted - chances["knows"][hidden]).mean() < 0.05
    assert predicted.to_numpy() == pytest.approx(found.probabilities("knows").to_numpy()[hidden])
    assert found.blocks("likes").shape == (4, 3)
    assert found.co_clustering("thing").shape == (30, 30)
    for ask, words in (
        (lambda: found.blocks(), "Say which relation"),
        (lambda: found.predict([(0, 99)], "likes"), "'99' is not a known thing"),
    ):
        with pytest.raises(bnp.InputError, match=words):
            ask()


def as_array(source, types=None, unlisted="auto", directed=None):
    """What was read, with entities in alphabetical order."""
    network = read_network(source, types, unlisted, directed)
    (shape, cells, values), ids = *network.relations.values(), list(network.ids.values())
    array = np.full([len(ids[kind]) for kind in shape.types], 0.0 if shape.closed else np.nan)
    array[tuple(cells.T)] = values
    return shape, array[np.ix_(*(np.argsort([i.lower() for i in ids[k]]) for k in shape.types))]


FOLLOWS = np.array([[np.nan, 1, 0, 0], [1, np.nan, 1, 0], [0, 0, np.nan, 1], [1, 0, 0, np.nan]])


@pytest.mark.parametrize(
    "text",
    [
        "from,to\nann,bo\nbo,ann\nbo,cy\ncy,di\ndi,ann\n",
        "ann,bo\nbo,ann\nbo,cy\ncy,di\ndi,ann\n",
        "Who follows whom\n\nLiker;Liked\nAnn;bo\nBO;ann\n\nbo;cy\ncy;di\ndi;ann\nbo;cy\n",
        "1 2\n2 1\n2 3\n3 4\n4 1\n",
        "0,1\n1,0\n1,2\n2,3\n3,0\n",
        ",person_a,person_b,value\n0,1,2,1\n1,2,1,1\n2,2,3,1\n3,3,4,1.0\n4,4,1,1\n",
        ",ann,bo,cy,di\nann,0,1,0,0\nbo,1,0,1,0\ncy,0,0,0,1\ndi,1,0,0,0\n",
        "who\tDi\tAnn\tBo\tCy\nann\t0\t1\t1\t0\nbo\t0\t1\t1\t1\ncy\t1\t0\t0\t1\ndi\t1\t1\t0\t0\n",
        "who,ann,bo,cy,di\nann,,x,,\nbo,x,,x,\ncy,,,,x\ndi,x,,,\n",
        "0,1,0,0\n1,0,1,0\n0,0,0,1\n1,0,0,0\n",
        ",0,1,2,3\n0,0,1,0,0\n1,1,0,1,0\n2,0,0,0,1\n3,1,0,0,0\n",
        "id,11,12,13,14\n11,-,1,0,0\n12,1,-,1,0\n13,0,0,-,1\n14,1,0,0,-\n",
        "11,12,13,14\n0,1,0,0\n1,0,1,0\n0,0,0,1\n1,0,0,0\n",
        "who,ann,bo,cy,di\nann,,✔,,\nbo,✔,,✔,\ncy,,,,✔\ndi,✔,,,\n",
        "who,ann,bo,cy,di\nann,n,y,n,n\nbo,y,n,y,n\ncy,n,n,n,y\ndi,y,n,n,n\n",
        "# FromNodeId\tToNodeId\n1\t2\n2\t1\n2\t3\n3\t4\n4\t1\n",
        "from,to,note\nann,bö,\nbo\u0308,ann,\nbö,cy,\ncy,di,\ndi,ann,\n",
    ],
)
def test_lists_and_matrices_read_alike(text, tmp_path):
    (tmp_path / "follows.csv").write_text(text, "utf-8")
    shape, array = as_array(tmp_path / "follows.csv")
    assert shape == Shape((0, 0), True)
    np.testing.assert_array_equal(array, FOLLOWS)


def test_matrices_keep_their_ids_and_unknown_cells(tmp_path):
    path, known = tmp_path / "links.csv", np.nan_to_num(FOLLOWS)
    np.savetxt(path, FOLLOWS)
    np.testing.assert_array_equal(as_array(path)[1], FOLLOWS)
    np.testing.assert_array_equal(as_array(pd.DataFrame(known).iloc[[2, 0, 3, 1]])[1], FOLLOWS)
    noted = pd.DataFrame(known, list("abcd"), list("abcd")).assign(extra=1)
    np.testing.assert_array_equal(as_array(noted, {"extra": "ignore"})[1], FOLLOWS)
    path.write_text("who,a,b,c\nann,x,NA,\nbo,,x,\ncy,x,,\n")
    np.testing.assert_array_equal(as_array(path)[1][0], [1, np.nan, 0])
    path.write_text("person,tall\ncy,1\nbo,0\nann,0\n")
    for source in (path, pd.Series([1, 0, 0], ["cy", "bo", "ann"])):
        assert as_array(source)[1].tolist() == [0, 0, 1]
    with pytest.raises(bnp.InputError, match="more than one row"):
        as_array(xr.DataArray(known, {"who": list("abca"), "what": list("wxyz")}))
    with pytest.raises(bnp.InputError, match="no cells"):
        as_array(np.zeros((0, 3)))


@pytest.mark.parametrize("text", ["ann,bo\n", "ann,bo\ncy,di\n", "1,2\n", "x,y\nann,bo\n"])
def test_cells_to_predict_need_no_header(text, tmp_path):
    (tmp_path / "at.csv").write_text(text)
    cells = read_cells(tmp_path / "at.csv", ["from", "to"], np.array(["ann", "bo", "1", "2"]))
    assert cells.to_csv(index=False, header=False).split() == text.removeprefix("x,y").split()


@pytest.mark.slow
def test_two_opposite_relations_do_not_cancel():
    side = np.arange(24) % 2
    chances = np.where((side[:, None] == side)[..., None] == [True, False], 0.9, 0.1)
    links = np.random.default_rng(0).random(chances.shape) < chances
    people, relations = p.discover_relations(links, sweeps=10, chains=2).labels.values()
    assert (people.tolist(), relations.tolist()) == (side.tolist(), [0, 1])


def test_direction_unlisted_cells_and_types_follow_the_data_or_the_user():
    np.testing.assert_array_equal(
        as_array(scipy.sparse.csr_array(np.nan_to_num(FOLLOWS)))[1], FOLLOWS
    )
    once = pd.DataFrame({"source": [0, 1, 2, 0], "target": [1, 2, 3, 3]})
    both = np.maximum(FOLLOWS, FOLLOWS.T)
    for source in (once, both, np.where(np.tri(4), np.nan, both)):
        shape, array = as_array(source)
        assert shape.mirrored == (0, 1)
        np.testing.assert_array_equal(array, both)
    assert not as_array(once, directed=True)[0].mirrored
    assert as_array(once.set_axis(["user", "item"], axis=1))[0].types == (0, 1)
    assert as_array(once, {"source": "a", "target": "b"})[0].types == (0, 1)
    rated = once.assign(liked=[1, 0, 1, None])
    assert Counter(map(str, as_array(rated)[1].ravel())) == {"1.0": 4, "0.0": 2, "nan": 10}
    assert np.isnan(as_array(rated, unlisted="absent")[1]).sum() == 6


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("from,to\nann,bo\nbo,cy\ncy,ann\ndi,ann\n", "may or may not have a direction"),
        ("from,to,weight\na1,a2,1\na2,a1,3\n", "row 3, column 'weight'.*not 1, 0 or empty"),
        ("from,to,value\nann,bo,1\nann,bo,0\n", "ann, bo is given as both"),
        ("from,to\nann,bo\nbo,\n", "row 3, column 'to'"),
        (",a,b,c\na,0,2,5\nb,2,0,7\nc,3,4,0\n", "row 2, column 'b'"),
        (",a,b,c\na,0,0,0\nb,0,0,0\nc,0,0,0\n", "both links and known absences"),
        ("user,item,rating\nann,tea,5\nbo,gin,3\n", "row 2, column 'rating'"),
        ("a,b,ok\n" + "ann,bo,1\nbo,cy,0\n" * 15 + "cy,bo,l\n", "row 32, column 'ok'"),
        ("name\nann\nbo\n", "neither a matrix"),
    ],
)
def test_faulty_relations_are_refused_by_cause(text, words, tmp_path):
    (tmp_path / "links.csv").write_text(text)
    with pytest.raises(bnp.InputError, match=words):
        p.discover_relations(tmp_path / "links.csv")
