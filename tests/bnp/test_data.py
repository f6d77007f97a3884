"""Downloading, caching and exporting, with a made-up data set on a loopback server."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

import bnp
from bnp.registry import Registry

FILES = {
    "trials.csv": b"participant,display,response\na,d1,3\na,d2,5\n",
    "displays.csv": b"display,x,y\nd1,0,1\nd2,1,0\n",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requested.append(name)
        if name not in self.server.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.files[name])))
        self.end_headers()
        self.wfile.write(self.server.files[name])

    def log_message(self, *_):
        pass


def read(folder):
    return {name.removesuffix(".csv"): pd.read_csv(folder / name) for name in FILES}


def stop(server):
    server.shutdown()
    server.server_close()


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Serves the only registered data set, `made-up`, to an empty cache."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.requested = dict(FILES), []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    url = f"http://127.0.0.1:{server.server_port}/"
    datasets = Registry("data set", "bnp.no_such_group")
    datasets.register("made-up")(
        bnp.data.Dataset("Two trials.", "Made up.", "made_up", url, checksums, read)
    )
    monkeypatch.setattr(bnp.registry, "datasets", datasets)
    monkeypatch.setenv("BNP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("BNP_DATA", raising=False)
    yield server
    stop(server)


@pytest.fixture
def own_copy(server, monkeypatch, tmp_path):
    folder = tmp_path / "own" / "made_up"
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    monkeypatch.setenv("BNP_DATA", str(folder.parent))
    return folder


def test_files_are_downloaded_once(server):
    assert [(row["name"], row["present"]) for row in bnp.data.list()] == [("made-up", False)]
    assert server.requested == []
    assert list(bnp.data.get("made-up")["trials"]["response"]) == [3, 5]
    assert bnp.data.is_present("made-up")
    assert list(bnp.data.get("made-up")["displays"]["y"]) == [1, 0]
    assert server.requested == list(FILES)


def test_a_damaged_file_in_the_cache_is_downloaded_again(server, tmp_path):
    bnp.data.get("made-up")
    next(tmp_path.rglob("trials.csv")).write_text("participant,resp")
    assert list(bnp.data.get("made-up")["trials"]["response"]) == [3, 5]
    assert server.requested == [*FILES, "trials.csv"]


def test_a_wrong_checksum_is_refused_and_not_kept(server, tmp_path):
    server.files["trials.csv"] += b"b,d1,4\n"
    with pytest.raises(bnp.InputError, match=r"trials\.csv does not have the published checksum"):
        bnp.data.get("made-up")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_server_that_is_down_gives_the_offline_route(server):
    stop(server)
    with pytest.raises(bnp.InputError, match=r"could not be downloaded.*made_up.*BNP_DATA"):
        bnp.data.get("made-up")


def test_an_interrupted_download_goes_on_where_it_stopped(server):
    del server.files["displays.csv"]
    with pytest.raises(bnp.InputError, match=r"displays\.csv could not be downloaded"):
        bnp.data.get("made-up")
    assert not bnp.data.is_present("made-up")
    server.files = FILES
    bnp.data.get("made-up")
    assert server.requested == ["trials.csv", "displays.csv", "displays.csv"]


def test_a_cache_that_cannot_be_written_is_named(server, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    with pytest.raises(bnp.InputError, match="BNP_CACHE"):
        bnp.data.get("made-up")
    assert server.requested == []


def test_bnp_data_is_read_without_a_request(server, own_copy):
    assert list(bnp.data.get("made-up")["trials"]["response"]) == [3, 5]
    assert server.requested == []


def test_an_altered_file_in_bnp_data_is_refused_and_left_alone(server, own_copy):
    (own_copy / "trials.csv").write_text("edited")
    with pytest.raises(bnp.InputError, match=r"trials\.csv is missing or differs"):
        bnp.data.get("made-up")
    assert (own_copy / "trials.csv").read_text() == "edited"
    assert server.requested == []


def test_a_data_set_that_bnp_data_lacks_is_downloaded(server, monkeypatch, tmp_path):
    monkeypatch.setenv("BNP_DATA", str(tmp_path))
    bnp.data.get("made-up")
    assert server.requested == list(FILES)
    assert not (tmp_path / "made_up").exists()


def test_derived_files_are_read_only_from_bnp_data(server, own_copy, monkeypatch):
    derived = replace(bnp.registry.datasets.get("made-up"), url=None, originals="a lab's pickles")
    bnp.registry.datasets.register("derived")(derived)
    assert list(bnp.data.get("derived")["trials"]["response"]) == [3, 5]
    (own_copy / "trials.csv").write_text("edited")
    with pytest.raises(bnp.InputError, match=r"trials\.csv has been altered"):
        bnp.data.get("derived")
    monkeypatch.delenv("BNP_DATA")
    assert not bnp.data.is_present("derived")
    with pytest.raises(bnp.InputError, match=r"not found.*a lab's pickles.*made_up.*BNP_DATA"):
        bnp.data.get("derived")
    assert server.requested == []


def test_export_puts_side_tables_beside_the_trials(server, tmp_path):
    written = bnp.data.export("made-up", tmp_path / "out.csv")
    assert [path.name for path in written] == ["out.csv", "out.displays.csv"]
    assert [path.read_text() for path in written] == [text.decode() for text in FILES.values()]


def test_a_misspelt_name_gets_a_suggestion(server):
    with pytest.raises(bnp.InputError, match="Did you mean 'made-up'"):
        bnp.data.get("madeup")
