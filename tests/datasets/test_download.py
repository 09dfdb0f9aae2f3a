import hashlib
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from covshift.datasets import DataUnavailable, get_task
from covshift.datasets.published import PublishedFile

CONTENT = b"a,b\n1,2\n" * 500


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, CONTENT)
    return buffer.getvalue()


REPLIES = {
    "good": (200, CONTENT),
    "zip": (200, zipped("tiny.csv")),
    "other-zip": (200, zipped("other.csv")),
    "absent": (404, b"no"),
    "broken": (500, b"no"),
    "empty": (200, b""),
    "page": (200, b"\n<!DOCTYPE html><html>Sign in</html>"),
    "edited": (200, CONTENT + b"3,4\n"),
    "cut": (200, CONTENT),
}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path == "/hang-up":
            return
        status, body = REPLIES[self.path[1:]]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.path == "/cut" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("COVSHIFT_DATA", str(tmp_path / "mes données"))
    return tmp_path / "mes données" / "set" / "tiny.csv"


def published(server, *routes):
    mirrors = tuple(f"http://127.0.0.1:{server.server_port}/{route}" for route in routes)
    return PublishedFile("set/tiny.csv", hashlib.sha256(CONTENT).hexdigest(), mirrors)


@pytest.mark.parametrize("route", ["good", "zip"])
def test_a_file_is_downloaded_once(server, path, route):
    assert published(server, route).fetch() == published(server, route).fetch() == path
    assert path.read_bytes() == CONTENT
    assert len(server.asked) == 1


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ("absent", "404"),
        ("broken", "500"),
        ("empty", "the reply was empty"),
        ("page", "an HTML page"),
        ("edited", "checksum is wrong"),
        ("other-zip", "holds no tiny.csv"),
        ("cut", "IncompleteRead"),
        ("hang-up", "closed connection"),
    ],
)
def test_a_bad_reply_names_its_cause_and_the_path_and_caches_nothing(server, path, route, cause):
    with pytest.raises(DataUnavailable, match=cause) as caught:
        published(server, route).fetch()
    assert f"Put it at {path}" in str(caught.value)
    assert "\n" not in str(caught.value)
    assert not list(path.parent.iterdir())


def test_a_published_zip_file_is_kept_as_it_is(server, path):
    archive = REPLIES["zip"][1]
    wanted = replace(published(server, "zip"), sha256=hashlib.sha256(archive).hexdigest())
    assert wanted.fetch().read_bytes() == archive


@pytest.mark.parametrize("route", ["absent", "broken", "empty", "page"])
def test_a_real_table_fails_with_the_cause_or_loads_from_its_next_mirror(server, path, route):
    task = get_task("maize")
    with pytest.raises(DataUnavailable, match="Put it at"):
        replace(task, files=(published(server, route),)).prepare()
    assert replace(task, files=(published(server, route, "good"),))._read_files().shape == (999, 3)


def test_the_next_mirror_takes_over(server, path):
    assert published(server, "broken", "page", "good").fetch().read_bytes() == CONTENT


def test_a_file_in_place_is_used_without_asking_or_writing(server, path):
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    before = path.parent.stat().st_mtime_ns
    assert published(server, "broken").fetch() == path
    assert (server.asked, path.parent.stat().st_mtime_ns) == ([], before)


def test_a_truncated_file_is_noticed_and_kept_until_a_whole_one_arrives(server, path):
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT[:50])
    with pytest.raises(DataUnavailable, match="fails its checksum"):
        published(server, "absent").fetch()
    assert path.read_bytes() == CONTENT[:50]
    assert published(server, "good").fetch().read_bytes() == CONTENT


def test_four_workers_share_an_empty_cache(server, path):
    with ThreadPoolExecutor(4) as pool:
        contents = pool.map(lambda _: published(server, "good").fetch().read_bytes(), range(4))
    assert list(contents) == [CONTENT] * 4
    assert list(path.parent.iterdir()) == [path]


def test_a_terminal_gets_a_progress_bar(server, path, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    published(server, "good").fetch()
    assert "100%" in capsys.readouterr().err
