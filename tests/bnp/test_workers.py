"""Fits on a real Dask cluster, fits that are interrupted, and participants who fail."""

import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import bnp
from bnp.fitting.problem import Problem
from bnp.workers import Failure, Workers
from tests.toy_models import Mean

PLUGIN = '''
import numpy as np, numpyro.distributions as dist, bnp

@bnp.registry.models.register("from-a-file")
class Shifted(bnp.Model):
    """A mean, plus a number that float32 would lose."""
    schema = bnp.Schema((), bnp.Column("response"))
    def priors(self):
        return {"mean": dist.Normal(0, 2)}
    def prepare(self, trials, tables):
        return {"shift": bnp.Shared(np.float64(1e8 + 0.5))}
    def predict(self, params, prepared, key):
        mean = params["mean"] + (prepared["shift"] - 1e8)
        return dist.Normal(mean, 1.0).expand(prepared["real"].shape)
'''


@pytest.fixture(scope="module")
def trials():
    return bnp.simulate(Mean(), participants=4, trials=16).trials


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as connected:
        yield connected


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.setattr(bnp.registry.models, "_registered", {})
    (tmp_path / "mine.py").write_text(PLUGIN)
    bnp.load_plugin(tmp_path / "mine.py")
    return "from-a-file"


@pytest.mark.parametrize("method", ["cv", pytest.param("hierarchical", marks=pytest.mark.slow)])
def test_workers_give_the_serial_result_for_a_model_in_a_file(client, plugin, trials, method):
    serial = bnp.fit(plugin, trials, method=method, scheduler="serial")
    scheduler = client if method == "cv" else client.scheduler.address
    xr.testing.assert_identical(bnp.fit(plugin, trials, method=method, scheduler=scheduler), serial)


def test_a_model_in_a_notebook_cell_reaches_workers(client, trials, tmp_path):
    trials.to_csv(tmp_path / "t.csv")
    cell = PLUGIN + textwrap.dedent(f"""
        fit = bnp.fit("from-a-file", "t.csv", method="mle", scheduler={client.scheduler.address!r})
        print(*fit["posterior"]["mean"].values.ravel())
    """)
    printed = subprocess.check_output([sys.executable, "-c", cell], cwd=tmp_path, timeout=200)
    means = trials.groupby("participant")["response"].mean() - 0.5
    np.testing.assert_allclose(np.array(printed.split(), float), means, atol=1e-4)


def test_a_killed_worker_loses_nothing(client, tmp_path):
    def task(number):
        if number == 3 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return {"square": np.array(number**2 // (number != 5))}

    with Workers(client) as workers:
        results = workers.map(task, range(8), "", "killed")
    assert (tmp_path / "killed").exists()
    assert isinstance(results.pop(5), Failure)
    assert [result["square"] for result in results] == [0, 1, 4, 9, 16, 36, 49]


def test_an_address_that_is_no_scheduler_is_named(trials):
    with pytest.raises(bnp.InputError, match="No Dask scheduler answers at nonsense://"):
        bnp.fit(Mean(), trials, scheduler="nonsense://")


def stopping(monkeypatch, error):
    optimum = Problem.optimum

    def stop_at_third(self, number, scored=None):
        if number == 2:
            raise error
        return optimum(self, number, scored)

    monkeypatch.setattr(Problem, "optimum", stop_at_third)


def test_a_fit_resumes_from_its_own_finished_participants_only(trials, monkeypatch):
    class Scaled(Mean):
        def predict(self, params, prepared, key):
            return super().predict(params | {"mean": scale * params["mean"]}, prepared, key)

    scale, fresh = 1.0, bnp.fit(Mean(), trials)
    for model in (Mean(), Scaled()):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            stopping(patch, KeyboardInterrupt())
            bnp.fit(model, trials, scheduler="serial")
    scale = 2.0  # As when a notebook's cell changes what a model computes.
    others = [
        bnp.fit(Scaled(), trials),
        bnp.fit(Mean(), trials.assign(response=trials["response"] + 1e-9)),
        *(
            bnp.fit(Mean(), trials, **o)
            for o in ({"seed": 1}, {"method": "mle"}, {"fix": {"sd": 1}})
        ),
    ]
    assert [fit.attrs["resumed"] for fit in others] == [0] * 5
    resumed = bnp.fit(Mean(), trials)
    assert resumed.attrs["resumed"] == 2
    xr.testing.assert_equal(resumed, fresh)
    assert bnp.fit(Mean(), trials).attrs["resumed"] == 0


@pytest.mark.parametrize("method", ["map", "cv", "svi"])
def test_one_failure_is_reported_and_spares_the_rest(plugin, trials, monkeypatch, method):
    stopping(monkeypatch, MemoryError("no room"))
    fit = bnp.fit(plugin, trials, method=method)
    assert bnp.estimates(fit)["flag"].tolist() == ["", "", "not fitted", ""]
    assert "Not fitted: MemoryError: no room (1 of 4: p03)" in bnp.show(fit)
    assert "Left out, as not every model fitted them: p03" in bnp.show(bnp.compare([fit, fit]))
