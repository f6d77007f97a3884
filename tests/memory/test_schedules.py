import numpy as np
import pytest

import bnp
from memory.conditioning import LatentCause, RescorlaWagner, concentration_posterior, parse_schedule


def test_types_are_interleaved_within_phases_and_waits_add_to_the_clock():
    trials = parse_schedule("4 A+, 2 B− | wait 2 days | 2×AB+ | B?")
    assert " ".join(trials["type"]) == "A+ B- A+ A+ B- A+ AB+ AB+ B?"
    assert trials["phase"].tolist() == [1] * 6 + [2, 2, 3]
    assert trials["A"].tolist() == [1, 0, 1, 1, 0, 1, 1, 1, 0]
    np.testing.assert_array_equal(trials["outcome"], [1, 0, 1, 1, 0, 1, 1, 1, np.nan])
    np.testing.assert_allclose(np.diff(trials["time"]), [0.05] * 5 + [48.05, 0.05, 0.05])


def test_cues_may_be_words_and_an_outcome_may_come_alone():
    trials = parse_schedule("2 x tone room1+ | BellLight- | +")
    cues = trials[["tone", "room1", "Bell", "Light"]]
    assert cues.to_numpy().tolist() == [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10 A", "not a trial type"),
        ("10 A+ 10 B+", "comma or a bar"),
        ("10 A+ || B?", "nothing on one side"),
        ("0 A+", "at least 1"),
        ("AA+", "twice"),
        ("outcome+", "cannot name a cue"),
        ("A+, wait 2 h", "phase of its own"),
        ("3 +", "names no cue"),
        ("wait 2 h", "names no cue"),
        ("999999999999 A+", "more than"),
    ],
)
def test_a_faulty_schedule_is_explained(text, message):
    with pytest.raises(bnp.InputError, match=message):
        parse_schedule(text)


def test_a_simulation_follows_the_schedule_and_the_ideal_observer():
    schedule = "3 tone+, 3 light+ | light? | 2 tone light+"
    model = RescorlaWagner(schedule=schedule)
    simulation = bnp.simulate(model, participants=1, fix={"rate": 0.3, "gain": 2})
    assert list(simulation.trials)[2:] == ["tone", "light", "outcome", "response"]
    expected = model.expect(schedule, rate=0.3)["expectation"]
    np.testing.assert_allclose(simulation.expected, 2 * expected)


def test_faulty_cues_and_parameters_are_explained():
    with pytest.raises(bnp.InputError, match="setting cues lacks"):
        LatentCause(cues=("A",), schedule="AB+")
    with pytest.raises(bnp.InputError, match="cannot name a cue"):
        LatentCause(cues=("response",))
    with pytest.raises(bnp.InputError, match="Unknown learning parameter 'alpha'"):
        LatentCause().expect("A+", alpha=1)
    with pytest.raises(bnp.InputError, match="0 to 10"):
        LatentCause().expect("A+", concentration=-1)


def test_cues_are_never_split_twinned_or_dropped_in_silence():
    assert list(parse_schedule("CS1+, CS2 X-"))[4:-1] == ["CS1", "CS2", "X"]
    with pytest.raises(bnp.InputError, match="letter case"):
        parse_schedule("10 Tone+ | tone?")
    trials = parse_schedule("4 AB+, 4 C-").assign(participant=1, response=range(8))
    with pytest.raises(bnp.InputError, match="'C' looks like a cue"):
        bnp.fit("rescorla-wagner", trials)


def test_the_evidence_for_causes_ignores_the_responses_units():
    trials = parse_schedule("6 A+, 6 B- | 6 A-, 6 B-").assign(participant=1)
    responses = trials["outcome"] + np.random.default_rng(0).normal(0, 0.2, 24)
    found = [
        concentration_posterior(trials.assign(response=unit * responses)) for unit in (1, -1e-7)
    ]
    np.testing.assert_allclose(*(own["log_bayes_factor"] for own in found))
