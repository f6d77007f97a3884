"""The search for structural form, its result, its command and its study."""

import contextvars
import json
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.grammars import forms
from bnp.grammars.forms import Forms, Graph, gaussian
from bnp.grammars.forms.observations import from_features
from experiments.cli import app
from experiments.studies.structural_forms import EIGHT, GENERATORS
from tests.study_checks import checked_effects

CHAIN = Graph.of([(0, 1), (1, 2), (2, 3)], np.arange(8) // 2)
RING = CHAIN.rewired([*CHAIN.edges, (3, 0)])
NAMES = ["$a_$", "<b>", "=c", *"defgh"]
QUICK = {"forms": ("partition", "chain", "ring"), "restarts": 0}


def is_same(graph, other, directed=False):
    return graph.signature(directed) == other.signature(directed)


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(forms.simulate(RING, 300, link_length=1), NAMES).add_prefix("f")


@pytest.fixture(scope="module")
def found(table):
    return forms.discover(table, restarts=0)


def test_a_ring_is_found_and_each_form_has_the_score_of_its_graph(found, table):
    assert (found.form, found.converged) == ("ring", True)
    assert is_same(found.graph(), RING)
    assert set(found.ranking.index) == set(EIGHT)
    assert found.findings["same_graph"] == ["grid", "cylinder"]  # Both can be 2 × 2.
    for name, score in found.ranking["score"].items():
        fit = from_features(table.to_numpy()).fit(graph := found.graph(name))
        prior = bnp.registry.forms.get(name)().log_prior(graph)
        assert fit.log_evidence + prior == pytest.approx(score, abs=0.02)


def test_the_search_finds_the_best_of_all_chains():
    values = np.random.default_rng(0).normal(size=(5, 5)) @ forms.simulate(CHAIN, 40)[:5]
    data, scores = from_features(values), []
    for homes in product(range(5), repeat=5):
        if len(set(homes)) == (k := max(homes) + 1) and homes <= tuple(k - 1 - h for h in homes):
            graph = Graph.of(zip(range(k - 1), range(1, k), strict=True), homes)
            scores.append(data.fit(graph).log_evidence + forms.Chain().log_prior(graph))
    best = forms.discover(values, data="features", forms="chain").ranking["score"].item()
    assert best == pytest.approx(max(scores), abs=0.02)


@pytest.mark.parametrize("share", [0.001, 0.25], ids=["scored exactly", "by structural EM"])
def test_a_ring_is_found_through_gaps(share):
    values = forms.simulate(RING, 1500, link_length=1)
    values[np.random.default_rng(0).random(values.shape) < share] = np.nan
    found = forms.discover(values[:, : 1500 if share > 0.1 else 400], **QUICK)
    assert found.form == "ring"
    assert is_same(found.graph(), RING)


def test_relations_are_found_with_their_direction():
    homes = np.arange(12) // 3
    ring = forms.discover((homes[:, None] + 1) % 4 == homes, **QUICK)
    assert ring.ranking["version"]["ring"] == "directed, without inner links"
    assert is_same(ring.graph(), Graph.of(RING.edges, homes), directed=True)
    wins = np.random.default_rng(0).poisson(4 * (homes[:, None] < homes))
    order = forms.discover(wins, forms="chain,order,tree", restarts=0)
    assert (order.form, order.labels.tolist()) == ("order", homes.tolist())
    assert "do not apply to a relation: tree" in order.notes[-1]


def test_one_cluster_is_no_structure_and_a_close_call_is_said_to_be_one():
    single = forms.discover(forms.simulate(Graph.of([], [0] * 8), 200), **QUICK)
    assert single.findings["headline"].startswith("No structure")
    pairs = forms.discover(forms.simulate(Graph.of([], [0, 0, 0, 1, 1, 1]), 7), **QUICK)
    behind = pairs.ranking["behind"].drop([pairs.form, *pairs.findings["same_graph"]])
    assert pairs.too_close == behind.index[behind < 3].tolist() != []
    assert "too close to call" in repr(pairs)


def test_independent_rows_are_a_partition_into_single_entities():
    noise = np.random.default_rng(0).normal(size=(15, 1000))
    found = forms.discover(noise, forms="partition,tree", restarts=0)
    assert found.findings["headline"] == "Partition: 15 clusters of 15 entities"


def test_equal_rows_and_impossible_similarities_are_mended_with_a_note():
    twins = forms.discover(forms.simulate(CHAIN, 50)[[0, 0, 2, 4, 6]], **QUICK)
    assert twins.converged
    assert twins.labels[0] == twins.labels[1]
    assert "1 pair of rows never differ" in twins.notes[-1]
    odd = forms.discover([[1, 0.9, 0], [0.9, 1, 0.9], [0, 0.9, 1]], **QUICK)
    assert odd.converged
    assert "negative eigenvalues" in odd.notes[-1]


def test_lengths_that_do_not_converge_are_flagged(table, monkeypatch):
    monkeypatch.setattr(gaussian, "_MOST_STEPS", 1)
    found = forms.discover(table.iloc[:4], forms="chain", restarts=0)
    assert not found.converged
    assert found.notes[0].startswith("Not converged: the edges' lengths in the chain")
    with pytest.raises(bnp.NumericalError, match="did not converge"):
        forms.score(table, "ring", RING)


def test_a_plugins_form_needs_only_its_split_and_its_count(monkeypatch, tmp_path):
    monkeypatch.setattr(bnp.registry.forms, "_registered", {})

    @bnp.registry.forms.register("clique")
    class Clique(forms.Form):
        """Every cluster is joined to every other."""

        def split(self, edges, node, new):
            return [[*edges, *((other, new) for other in {node}.union(*edges))]]

        def log_count(self, k, directed):
            return 0.0

    for order in permutations(range(3)):
        assert Clique().merge(list(combinations(order, 2)), 0, 1) is not None
    truth = CHAIN.rewired(list(combinations(range(4), 2)))
    values = forms.simulate(truth, 600, link_length=2)
    found = forms.discover(values, forms="clique,chain,ring", restarts=0)
    assert found.form == "clique"
    assert is_same(found.graph(), truth)
    assert bnp.list("clique")["forms"]["description"] == Clique.__doc__
    bnp.save(found.tree, tmp_path / "form.nc")
    bnp.registry.forms._registered["clique"] = ("tests", dict)
    assert Forms.restore(tmp_path / "form.nc").plot().axes[0].get_title() == "The best clique"
    with pytest.raises(bnp.InputError, match="must be a subclass of Form"):
        forms.discover(values)


@pytest.mark.parametrize("name", ["hierarchy", "tree", "grid"])
def test_a_figure_has_every_name_as_plain_text(found, name):
    texts = [text for text in found.plot(name).axes[0].texts if text.get_text()]
    assert sorted(", ".join(text.get_text() for text in texts).split(", ")) == sorted(NAMES)
    assert not any(text.get_parse_math() for text in texts)


def test_the_command_prints_saves_and_repeats_itself(table, tmp_path, capsys):
    table.to_csv(tmp_path / "table.csv")
    line = ["discover", "form", str(tmp_path / "table.csv"), "--json", "--out", str(tmp_path)]
    line += ["--set", "forms=partition,chain,ring", "--set", "restarts=0"]
    contextvars.copy_context().run(app, line, standalone_mode=False)
    printed = json.loads(capsys.readouterr().out)
    assert (printed["form"], printed["names"]) == ("ring", NAMES)
    assert printed["labels"] == forms.discover(table, **QUICK).labels.tolist()
    assert Forms.restore(tmp_path / "form.nc").as_data() == printed
    assert pd.read_csv(tmp_path / "rows.csv")["node"].tolist() == printed["labels"]
    assert "&lt;b&gt;" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_a_result_of_format_1_opens_whole():
    saved = Forms.restore(Path(__file__).parents[1] / "io/format-1-form.nc")
    assert saved.ranking.index.tolist() == ["ring", "chain"]
    assert is_same(saved.graph(), RING)
    assert saved.structure("chain")["entity_length"].shape == (8,)
    assert saved.describe().startswith("Ring: 4 clusters of 8 entities")
    assert saved.plot().axes[0].get_title() == "The best ring"


def test_the_study_recovers_a_form_and_posits_less_from_few_features():
    effects = checked_effects("structural-forms", generated="partition", published="")
    assert {name: effect.holds for name, effect in effects.items()} == {
        "generated/partition": True,
        "few": True,
    }


@pytest.mark.slow
def test_the_study_finds_the_forms_of_generated_and_published_tables(published):
    published("kemp2008")
    effects = checked_effects("structural-forms")
    assert len(effects) == 12
    # On the animals a chain beats the tree, by less than the 3 nats that would settle it.
    assert [name for name, effect in effects.items() if not effect.holds] == ["animals"]
    assert -3 < effects["animals"].value < 0


@pytest.mark.slow
@pytest.mark.parametrize("form", GENERATORS)
def test_the_form_of_each_large_synthetic_set_is_found(published, form):
    tables = published("kemp2008_synthetic")
    found = forms.discover(tables.get(f"synth{form}", tables["trials"]))
    assert (found.form, found.too_close, found.converged) == (form, [], True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["animals", "judges"])
def test_the_search_does_as_well_as_every_stored_graph(published, name):
    tables = published("kemp2008")
    scores = forms.discover(tables.get(name, tables["trials"])).ranking["score"]
    stored = tables["reference_scores"].set_index(["dataset", "form"])["log_score"][name]
    assert scores["tree"] >= -3223.4 if name == "animals" else scores["chain"] >= -15960
    assert (scores[stored.index] >= stored - 0.02).all()
