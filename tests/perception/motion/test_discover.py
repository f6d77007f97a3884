"""Displays and files as users have them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import bnp
from experiments.report import write_found
from perception.motion import Motion, analyse, discover
from perception.motion.scene import read_scene
from tests.motion_displays import shared

CLASSIC = [[0], [0, 1], [0]]


def three_dots(frames=2):
    starts, steps = np.array([[0, 0], [0, 0.25], [0, 1]]), np.array([[1, 0], [1, 0.5], [1, 0]])
    return starts + np.linspace(0, 1, frames)[:, None, None] * steps


def wheel(frames=20):
    turn = np.linspace(0, 19 * np.pi / 4, frames)
    return np.stack([np.c_[turn + np.sin(turn), np.cos(turn)], np.c_[turn, 0 * turn]], axis=1)


def table(positions, names="abc"):
    frame, dot = np.indices(positions.shape[:2]).reshape(2, -1)
    x, y = positions.reshape(-1, 2).T
    return pd.DataFrame({"frame": frame, "dot": np.array(list(names))[dot], "x": x, "y": y})


@given(
    st.floats(0, 7), st.floats(-9, 9), st.floats(-1e4, 1e4), st.randoms(), st.sampled_from([1, 10])
)
def test_classic_parses_hold_under_any_similarity_order_and_frame_rate(
    turn, size, shift, random, rate
):
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    for positions, paths in ((three_dots(2 * rate), CLASSIC), (wheel(20 * rate), [[0, 1], [0]])):
        order = random.sample(range(len(paths)), len(paths))
        found = discover(10**size * (positions[:, order] @ rotation + shift))
        assert (shared(found.paths) == shared([paths[i] for i in order])).all()


def test_the_wheel_is_a_translation_and_a_rotation():
    found = discover(wheel())
    root, own = (found.components["mean"].isel(dot=0, level=level).values for level in (0, 1))
    np.testing.assert_allclose(root, np.tile([np.pi / 4, 0], (19, 1)), atol=0.03)
    np.testing.assert_allclose(np.linalg.norm(own, axis=1), 2 * np.sin(np.pi / 8), atol=0.03)
    assert discover(wheel()[:, :1]).paths == [[0]]


def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path):
    clean = table(three_dots(20), ["10", "9", "007"])
    messy = clean.assign(frame=clean["frame"] / 60).sample(frac=1, random_state=0)
    text = messy.rename(columns={"frame": "Zeit", "dot": "DOT"}).to_csv(sep=";", decimal=",")
    (tmp_path / "t.csv").write_text(f"Versuch 1\n\n{text}\n;;;;\n", encoding="utf-8-sig")
    found, expected = discover(tmp_path / "t.csv", columns={"frame": "zeit"}), discover(clean)
    assert found.names.tolist() == ["007", "9", "10"]
    assert found.paths == CLASSIC
    np.testing.assert_allclose(found.components["mean"], expected.components["mean"], atol=1e-9)


def test_gaps_jumps_and_dropped_frames_make_no_motion():
    positions = three_dots(40)
    positions[25:, 2, 0] -= 1  # It wraps round the screen.
    rows = table(positions).query(
        "frame != 5 and not 10 < frame < 16 and (dot != 'a' or frame != 30)"
    )
    flash = pd.DataFrame({"frame": [3], "dot": "flash", "x": 0.5, "y": 0.5})
    found = discover(pd.concat([rows, flash]))
    assert found.paths == [*CLASSIC, []]
    speeds = found.components["velocity"].sel(axis="x").values
    np.testing.assert_allclose(speeds[~np.isnan(speeds)], 1 / 39)
    assert np.isnan(speeds[:, :3]).sum(axis=0).tolist() == [3, 1, 2]
    assert all(
        word in " ".join(found.notes) for word in ("1 of 33 intervals", "(1 in all)", "dot flash")
    )
    assert np.nanmin(read_scene(positions, jump=None).velocities) < -0.9
    assert found.plot().axes


def test_a_lost_marker_and_times_that_differ_by_rounding_change_nothing():
    positions = 100 * three_dots(40) + 500
    positions[10, 0] = 0
    rows = table(positions)
    found = discover(
        rows.assign(frame=(rows["frame"] / 10).where(rows["dot"] != "b", rows["frame"] * 0.1))
    )
    assert found.paths == CLASSIC
    assert found.components.sizes["frame"] == 39
    assert "(2 in all)" in " ".join(found.notes)


def test_dots_on_a_circle_and_on_a_line():
    speeds = np.random.default_rng(0).normal(0, 10, (19, 2))
    angles = np.cumsum(np.r_[[[350, 100, 0]], speeds[:, [0, 0, 0]] + [0, 1, 0] * speeds[:, 1:]], 0)
    for found in discover(angles[..., None] % 360, period=360), discover(angles[..., None]):
        assert found.paths == CLASSIC
        np.testing.assert_allclose(found.components["velocity"][..., 0], np.diff(angles, axis=0))
        assert "animations" in found.to_tree()


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t[t["frame"] == 0], {}, "one frame"),
        (lambda t: t.assign(x=1.0, y=2.0), {}, "no dot moves"),
        (lambda t: t.assign(dot=range(6)), {}, "two frames running"),
        (lambda t: pd.concat([t, t[:1]]), {}, "row 6, column 'dot': this dot already"),
        (lambda t: t.assign(y=[np.nan, *range(5)]), {}, "row 0, column 'y': this is empty"),
        (lambda t: t.rename(columns={"y": "ypos"}), {}, "--column y=ypos"),
        (lambda t: t.drop(columns="y"), {"period": 0.5}, "spans more than the period"),
        (lambda t: t.assign(dot=list("abcaBc")), {}, "row 4.*letter case"),
        (lambda t: t, {"period": 360}, "no other axis"),
        (lambda t: t, {"noise": 1e-12}, "noise must be at least"),
        (lambda t: t, {"lenghtscale": 1}, "Did you mean 'lengthscale'"),
        (lambda t: np.zeros((3, 2)), {}, r"shape \(frame, dot"),
        (lambda t: np.ones((2, 1001, 2)), {}, "limits are 1,000 dots"),
        (lambda t: np.ones((60, 1000, 1)).cumsum(0), {}, "Give fewer frames"),
        (lambda t: np.ones((2, 7, 2)).cumsum(0), {"method": "exact"}, "too many to list"),
    ],
)
def test_bad_input_names_its_cause(change, settings, message):
    with pytest.raises(bnp.InputError, match=message):
        discover(change(table(three_dots())), **settings)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ("0 0", "2 paths for 3"),
        ("0 1 0", "same root"),
        ("0 0.1.2.3 0", "4 levels"),
        ("0 0. 0", "not a tree"),
    ],
)
def test_a_bad_tree_names_its_fault(tree, message):
    with pytest.raises(bnp.InputError, match=message):
        analyse(three_dots()).decompose(tree)


def test_a_report_animates_and_keeps_names_as_text(tmp_path):
    found = discover(table(three_dots(), ["<b>", "=1+1", "$a^$"]))
    write_found(found.to_tree(), found.table(), tmp_path)
    assert Motion.restore(tmp_path).as_data() == found.as_data()
    assert Image.open(io.BytesIO((tmp_path / "motion.gif").read_bytes())).n_frames > 10
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("&lt;b&gt;", "data:image/gif", "data:image/png"))
    rows = pd.read_csv(tmp_path / "components.csv")
    assert rows["dot"].tolist() == ["<b>", "'=1+1", "'=1+1", "$a^$"]
    assert rows["vy"].tolist() == pytest.approx([0, 0, 0.5, 0], abs=0.02)


def test_a_motion_of_format_1_opens_whole():
    found = Motion.restore(Path(__file__).parents[2] / "bnp/io/format-1-motion.nc")
    assert found.paths == CLASSIC
    assert found.probability("0 0.1 0") == pytest.approx(0.32, abs=0.01)
    assert len(found.table()) == 4
