import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from aromatwin.design.public_data import upstream
from support.odorants import RATED, SMILES, write_upstream


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def files(tmp_path):
    return write_upstream(tmp_path / "files")


@pytest.fixture
def server(files, home, monkeypatch):
    """The made-up files on a loopback server, pinned in place of the real ones."""
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=files)) as serving:
        address = f"http://127.0.0.1:{serving.server_port}"
        pinned = [
            replace(one, url=f"{address}/{one.path}", sha256=upstream.checksum(one, files))
            for one in upstream.SOURCES
        ]
        monkeypatch.setattr(upstream, "SOURCES", pinned)
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=serving.serve_forever, args=[0.01]).start()
        yield address
        serving.shutdown()


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_download_builds_the_store_and_tells_the_licences(aromatwin, server, home, mirrored):
    shutil.rmtree(home)
    done = aromatwin("data", "fetch", *["--mirror", server] * mirrored)
    assert f"{len(SMILES)} are odorants" in done.out
    assert "forbids commercial use" in done.out
    assert [path.name for path in home.iterdir()] == ["library.npz"]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("dream/LBs1.txt", lambda path: path.write_bytes(path.read_bytes() + b"1"), "not the pinned file"),
        ("dream/TestSet.txt", lambda path: path.unlink(), "could not be downloaded"),
        (
            "massbank/MassBank-data-EI.tar.gz",
            lambda path: path.write_bytes(path.read_bytes()[:900]),
            "cut short",
        ),
    ],
)
def test_a_bad_download_leaves_the_old_store(aromatwin, server, files, home, name, damage, message):
    before = (home / "library.npz").read_bytes()
    damage(files / name)
    done = aromatwin("data", "fetch")
    assert (done.status, message in done.err) == (2, True)
    assert (home / "library.npz").read_bytes() == before


def test_a_folder_of_other_files_is_used_with_a_warning(aromatwin, files, home):
    done = aromatwin("data", "fetch", "--from", files, "--json")
    assert (done.json["pinned"], done.json["rated"]) == (False, len(RATED))
    assert done.json["left_out"] == {"shows a derivative": 2, "taken below 50 eV": 1, "no structure": 1}
    assert "not the pinned files" in done.err


def test_a_missing_file_is_named(aromatwin, files, home):
    (files / "dream/LBs1.txt").unlink()
    assert "lacks dream/LBs1.txt" in aromatwin("data", "fetch", "--from", files).err


def test_a_folder_for_spectra_alone_still_builds(aromatwin, tmp_path, home):
    done = aromatwin(
        "data", "fetch", "--from", write_upstream(tmp_path / "old", for_formulas=False), "--json"
    )
    assert (done.json["rated"], done.json["rated_formulas"], "no profile" in done.err) == (
        len(RATED),
        0,
        True,
    )
