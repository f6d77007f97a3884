"""The adaptor grammar against a plain enumeration of routed programs."""

import itertools
import math
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnp
from bnp.grammars.programs import Adaptor, Application, Language, Library, Primitive, Read, learn
from bnp.grammars.programs.chart import Chart
from bnp.grammars.programs.learning import _thinned
from tests.sampler_checks import assert_frequencies, assert_same_joint, crp_probability

AND = Primitive("and", ("bool", "bool"), "bool", np.logical_and)
NOT = Primitive("not", ("bool",), "bool", np.logical_not)
TINY = Language({"a": "bool", "b": "bool"}, "bool", [AND, NOT], {"bool": [True]})
ROWS = pd.DataFrame({"a": [False, False, True, True], "b": [False, True, False, True]})
ALPHA, DELTA = 0.7, 0.3


def passed(names, router, letters):
    return "".join(name for name, letter in zip(names, router, strict=True) if letter in letters)


def bracket(*parts):
    return f"[{' '.join(filter(None, parts))}]"


@cache
def reference(names, depth, tables):
    """(table, routed text, truth table, probability) for each way to fill a slot. A table is
    (routed text, truth table, count), and its number is None for a program that is built."""
    leaves = [(name, tuple(ROWS[name])) for name in names] or [("True", (True,) * 4)]
    built = [(text, truth, 1 / len(leaves) / (2 if depth else 1)) for text, truth in leaves]
    for outer in itertools.product("BCSK", repeat=len(names)) if depth else ():
        rights, left = (
            reference(passed(names, outer, "BS"), depth - 1, tables),
            passed(names, outer, "CS"),
        )
        if set(outer) <= set("BK"):
            for _, text, truth, p in rights:
                weight = p / 4 / 2 ** len(names)
                built.append(
                    (bracket("".join(outer), "not", text), tuple(not t for t in truth), weight)
                )
        for inner in itertools.product("BK", repeat=len(left)):
            lefts = reference(passed(left, inner, "B"), depth - 1, tables)
            for (_, one, x, p), (_, other, y, q) in itertools.product(lefts, rights):
                text = bracket("".join(outer), bracket("".join(inner), "and", one), other)
                weight = p * q / 4 / 4 ** len(names) / 2 ** len(left)
                built.append((text, tuple(map(min, x, y)), weight))
    if names != "ab":
        return [(None, *entry) for entry in built]
    total = ALPHA + sum(count for *_, count in tables)
    new = (ALPHA + DELTA * len(tables)) / total
    old = [(k, text, truth, (c - DELTA) / total) for k, (text, truth, c) in enumerate(tables)]
    return old + [(None, text, truth, new * p) for text, truth, p in built]


def likelihood(truth, labels, cost):
    return math.exp(-cost * sum(t != label for t, label in zip(truth, labels, strict=True)))


@pytest.mark.parametrize("depth", [1, 2])
def test_programs_and_their_routers_have_their_exact_posterior(depth):
    labels, weights = (False, False, True, False), Counter()
    for _, text, truth, p in reference("ab", depth, ()):
        weights[text] += p * likelihood(truth, labels, 1.5)
    adaptor = Adaptor(TINY, depth, ALPHA, DELTA)
    (found,) = learn(adaptor, [ROWS.assign(result=labels)], exception_cost=1.5, particles=5000)
    draws = [z.routed for z, p in found.programs.items() for _ in range(round(5000 * p))]
    assert set(draws) <= set(weights)
    assert_frequencies(draws, weights)
    assert found.log_evidence == pytest.approx(math.log(weights.total()))


def test_the_filter_matches_enumeration_over_three_phases():
    """Routers do not affect the next phase, so the enumeration merges equal truth tables."""
    phases = [(False, False, False, True), (True, True, True, False), (True, True, True, False)]
    adaptor, tables = Adaptor(TINY, 1, ALPHA, DELTA), [ROWS.assign(result=y) for y in phases]
    sampled = learn(adaptor, tables, cumulative=False, exception_cost=2, particles=5000)
    libraries = {(): 1.0}
    for labels, found in zip(phases, sampled, strict=True):
        after, exact = defaultdict(float), Counter()
        for library, weight in libraries.items():
            for table, _, truth, p in reference("ab", 1, library):
                grown = [(t, o, c + (k == table)) for k, (t, o, c) in enumerate(library)]
                joint = weight * p * likelihood(truth, labels, 2)
                after[tuple(grown + [("", truth, 1)] * (table is None))] += joint
                exact[truth] += joint
        evidence, ours = exact.total(), Counter()
        libraries = {library: weight / evidence for library, weight in after.items()}
        for truth, p in zip(*found.outputs(ROWS), strict=True):
            ours[tuple(truth)] += p
        assert sum(abs(ours[t] - exact[t] / evidence) for t in exact | ours) < 0.01
        assert found.log_evidence == pytest.approx(math.log(evidence), abs=0.01)


def test_a_rare_library_is_followed_exactly_and_losing_it_is_reported():
    """The last concept needs a cached negation, which the second phase seldom gives."""
    part, whole = ROWS.assign(result=ROWS.a & ROWS.b), ROWS.assign(result=ROWS.a & ~ROWS.b)
    phases = [part, ROWS.assign(result=True).iloc[2:3], whole]
    runs = [learn(Adaptor(TINY), phases, cumulative=False, seed=seed)[-1] for seed in (0, 1)]
    assert runs[0].exact and runs[0].explained
    pd.testing.assert_series_equal(*(run.formulas.sort_index() for run in runs))
    with pytest.warns(UserWarning, match="Phase [23] .* Raise particles"):
        assert not learn(Adaptor(TINY), phases, cumulative=False, particles=2)[-1].exact


def test_thinning_keeps_the_mean_of_each_weight():
    rng, weights = np.random.default_rng(0), np.array([0.05, 0.5, 0.01, 0.14, 0.1, 0.2])
    thinned = np.zeros((2000, len(weights)))
    for row in thinned:
        kept, logs = _thinned(np.log(weights), 3, rng)
        row[kept] = np.exp(logs)
    assert (np.count_nonzero(thinned, axis=1) == 3).all() and np.allclose(thinned[:, 1], 0.5)
    np.testing.assert_allclose(thinned.mean(axis=0), weights, atol=0.012)


def test_the_sampler_keeps_the_joint_distribution():
    rng, slip = np.random.default_rng(0), 0.2
    cached = Application(AND, (Read("a"), Read("b")), ("B", "CB"))
    prior = reference("ab", 1, ((cached.routed, (False, False, False, True), 2),))
    options = {"library": Library((cached,), (2,)), "exception_cost": math.log((1 - slip) / slip)}
    adaptor, pairs = Adaptor(TINY, 1, ALPHA, DELTA), []
    for seed, drawn in enumerate(rng.choice(len(prior), 500, p=[entry[-1] for entry in prior])):
        _, text, truth, _ = prior[drawn]
        labels = np.array(truth) ^ (rng.random(4) < slip)
        (found,) = learn(adaptor, [{**ROWS, "result": labels}], particles=1, seed=seed, **options)
        (program,) = found.programs
        pairs.append(
            [
                (len(t), t.count("K"), t == cached.routed, sum(o), sum(o == labels))
                for t, o in ((text, truth), (program.routed, program.run(TINY.read(ROWS))))
            ]
        )
    assert_same_joint(*np.swapaxes(pairs, 0, 1))


@given(st.lists(st.integers(1, 3), max_size=4), st.floats(0.1, 5), st.floats(0, 0.9))
def test_tables_are_chosen_as_in_the_restaurant(counts, concentration, discount):
    labels = np.repeat(range(len(counts)), counts).tolist()
    after = [crp_probability([*labels, k], concentration, discount) for k in range(len(counts) + 1)]
    chances = Adaptor(TINY, 1, concentration, discount).chances(counts)
    np.testing.assert_allclose(chances, np.array(after) / sum(after))


SIZES = Language(
    {"box": {"height": "num", "colour": "colour"}, "limit": "num"},
    "num",
    [
        Primitive(">", ("num", "num"), "bool", np.greater),
        Primitive("same", ("colour", "colour"), "bool", np.equal),
        Primitive("if", ("bool", "num", "num"), "num", np.where),
    ],
    {"num": [0], "colour": ["red"]},
)
BOXES = pd.DataFrame({"height": [1, 5, 3, 2], "colour": ["red", "blue"] * 2, "limit": [4, 2, 7, 9]})


def test_each_formula_in_a_chart_is_the_program_that_is_drawn_for_it():
    rng, columns = np.random.default_rng(0), SIZES.read(BOXES)
    chart = Chart(Adaptor(SIZES, 2), Library(), columns)
    assert chart.prior.sum() == pytest.approx(1)
    for number in np.flatnonzero(chart.prior):
        program = chart.program(number, Library(), rng)
        np.testing.assert_array_equal(program.run(columns), chart.outputs[number])


def test_a_language_with_several_types_learns_and_predicts():
    (found,) = learn(Adaptor(SIZES, 2), [BOXES.assign(result=[1, 0, 3, 0])])
    assert "if(same(colour, red), height, 0)" in found.formulas
    new = pd.DataFrame({"height": [8], "colour": ["red"], "limit": [9]}, ["mine"])
    assert found.predict(new).loc["mine", 8] == pytest.approx(1)


def test_a_cached_part_brings_a_deeper_concept_within_reach():
    part, whole = ROWS.assign(result=ROWS.a & ROWS.b), ROWS.assign(result=~(ROWS.a & ROWS.b))
    taught = learn(Adaptor(TINY), [part, whole], cumulative=False)[-1]
    assert set(taught.formulas.index) == {"not(a and b)", "not(b and a)"}
    first, _ = learn(Adaptor(TINY), [whole, part], cumulative=False)
    assert not first.explained and first.library.empty and "fits" in str(first)


def taught(table=None, language=TINY, **options):
    return learn(
        Adaptor(language), [ROWS.assign(result=True) if table is None else table], **options
    )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Adaptor(TINY, depth=4), "give 1 to 3"),
        (lambda: Adaptor(TINY, discount=1), "discount"),
        (lambda: Adaptor(TINY, concentration=np.nan), "concentration"),
        (lambda: Primitive("not", "bool", "bool", np.logical_not), "list of 1 to 3"),
        (lambda: Language({"a": "num"}, "num", [NOT]), "'not' needs the type 'bool'"),
        (lambda: Language({"a": "bool", "o": {"a": "bool"}}, "bool", []), "'a' names two"),
        (lambda: Language(dict.fromkeys("abcde", "bool"), "bool", []), "features of one object"),
        (lambda: learn(Adaptor(TINY), ROWS), "list of 1 to 12"),
        (lambda: taught(ROWS), "'result' is missing"),
        (lambda: taught(ROWS.assign(result=[1, None, 0, 1])), "Row 1, column 'result'"),
        (lambda: taught(ROWS.assign(result="yes")), "holds 'yes'"),
        (lambda: taught(ROWS.assign(a="no", result=True)), "column 'a': 'no' is text"),
        (lambda: Language({"c": "colour"}, "colour", [], {"colour": "red"}), r"\['red'\]"),
        (lambda: Language({"a": "bool"}, "bool", [NOT], {"boool": [True]}), "Did you mean 'bool'"),
        (lambda: Language(["a"], "bool", [NOT]), "with their types"),
        (lambda: learn(TINY, [ROWS]), r"Adaptor\(language\)"),
        (lambda: taught(library=Library((Read("a"),), (0,))), "count of 1 or more"),
        (lambda: taught(particles=0), "particles"),
        (lambda: taught(exception_cost=-1), "exception_cost"),
        (
            lambda: taught(
                language=Language(
                    {"a": "bool"}, "bool", [Primitive("not", ["bool"], "bool", lambda x: not x)]
                )
            ),
            "element by element",
        ),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(bnp.InputError, match=message):
        mistake()


def test_a_depth_beyond_the_limit_is_refused_before_anything_is_run():
    def never(*operands):
        raise AssertionError

    wide = [Primitive(name, ("bool", "bool"), "bool", never) for name in "fgh"]
    with pytest.raises(bnp.InputError, match=r"Depth 3 reaches [\d,]+ formulas"):
        learn(
            Adaptor(Language(TINY.inputs, "bool", wide, TINY.constants), 3), [ROWS.assign(result=1)]
        )
