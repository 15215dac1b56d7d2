"""`make run` and its downloader, against a mock of the model hub on loopback."""

import hashlib
import os
import random
import shutil
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import lib

lib.need_tool("curl")

WEIGHTS = random.Random(1).randbytes(100_000)
FILE = "model.safetensors"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        if self.path != "/storage":
            self.send_response(302 if self.path == hub.file_path else 404)
            self.send_header("Location", "/storage")
            self.end_headers()
            return
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        start = start if hub.ranges else 0
        hub.starts.append(start)
        size = len(hub.body)
        self.send_response(416 if start >= size else 206 if start else 200)
        self.send_header("Content-Length", str(max(size - start, 0)))
        if start:
            span = f"{start}-{size - 1}" if start < size else "*"
            self.send_header("Content-Range", f"bytes {span}/{size}")
        self.end_headers()
        self.wfile.write(hub.body[start:][: hub.hang_up_after])

    def log_message(self, *arguments):
        pass


class Hub(ThreadingHTTPServer):
    """Serves one file behind a redirect, and records the offset of each request for it."""

    def __init__(self, body=WEIGHTS, ranges=True, hang_up_after=None, repository="owner/name"):
        super().__init__(("127.0.0.1", 0), Handler)
        self.body, self.ranges, self.hang_up_after = body, ranges, hang_up_after
        self.file_path = f"/{repository}/resolve/main/{FILE}"
        self.starts = []
        self.folder = Path(tempfile.mkdtemp(prefix="a folder "))
        self.checksums = self.folder / "checksums"
        self.checksums.write_text(f"{hashlib.sha256(WEIGHTS).hexdigest()}  {FILE}\n")
        endpoint = f"http://127.0.0.1:{self.server_port}/"
        self.environment = os.environ | {"HF_ENDPOINT": endpoint, "no_proxy": "127.0.0.1"}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def fetch(self, repository="owner/name"):
        command = ["sh", "boot/models/fetch.sh", repository, self.checksums, self.folder]
        return lib.run(*command, env=self.environment, check=False)

    def expect_fetched(self, starts):
        result = self.fetch()
        assert result.returncode == 0, result.stderr
        assert (self.folder / FILE).read_bytes() == WEIGHTS
        assert not (self.folder / f"{FILE}.part").exists()
        assert self.starts == starts, self.starts

    def expect_failure(self, part, repository="owner/name"):
        result = self.fetch(repository)
        assert result.returncode == 1 and part in result.stderr.splitlines()[-1], result.stderr
        assert not (self.folder / FILE).exists()


@lib.test
def fetch_downloads_once_and_shows_progress():
    hub = Hub()
    assert "100.0%" in hub.fetch().stderr
    hub.expect_fetched([0])


@lib.test
def fetch_resumes_within_a_run_and_across_runs():
    hub = Hub(hang_up_after=25_000)
    hub.expect_failure("run again to resume")
    hub.expect_fetched([0, 25_000, 50_000, 75_000])


@lib.test
def fetch_starts_over_when_it_must():
    for ranges, leftover, starts in [
        (True, WEIGHTS, []),
        (True, b"wrong", [5, 0]),
        (True, WEIGHTS + b"!", [100_001, 0]),
        (False, WEIGHTS[:5], [0, 0]),
    ]:
        hub = Hub(ranges=ranges)
        (hub.folder / f"{FILE}.part").write_bytes(leftover)
        hub.expect_fetched(starts)


@lib.test
def fetch_replaces_a_damaged_file():
    hub = Hub()
    (hub.folder / FILE).write_bytes(b"damaged")
    hub.expect_fetched([0])


@lib.test
def fetch_refuses_a_wrong_hash():
    hub = Hub(body=WEIGHTS[::-1])
    hub.expect_failure(f"expected {hashlib.sha256(WEIGHTS).hexdigest()}")
    assert hub.starts == [0] and not (hub.folder / f"{FILE}.part").exists()


@lib.test
def fetch_names_a_missing_file():
    Hub().expect_failure("refused http://127.0.0.1", repository="owner/other")


def make_run(hub, *settings):
    """Runs `make run` in a copy of the build files, and returns the engine's command lines."""
    tree = hub.folder / "tree"
    shutil.copytree("boot/models", tree / "boot/models", dirs_exist_ok=True)
    for checksums in tree.glob("boot/models/*.sha256"):
        shutil.copy2(hub.checksums, checksums)
    (tree / "tests").mkdir(exist_ok=True)
    for name in ["Makefile", "tests/lint.mk"]:
        shutil.copy(name, tree / name)
    recorder = tree / "engine"
    recorder.write_text('#!/bin/sh\n(IFS="|"; echo "$*") >> calls\n[ $1 = serve ] || echo > "$3"\n')
    recorder.chmod(0o755)
    (tree / "calls").write_text("")
    defaults = ["BUILD=build", "MODELS=.models", "MODEL="]
    command = ["make", "--old-file=engine", "run", *defaults, *settings]
    lib.run(*command, cwd=tree, env=hub.environment)
    return (tree / "calls").read_text().splitlines()


@lib.test
def make_run_fetches_converts_and_serves():
    for name, setting in [("1.7B", "MODEL="), ("135M", "MODEL=small")]:
        hub = Hub(repository=f"HuggingFaceTB/SmolLM2-{name}-Instruct")
        folder = f".models/SmolLM2-{name}-Instruct"
        convert = f"convert|{folder}|{folder}-Q4_K_M.gguf|--type|Q4_K_M"
        serve = f"serve|-m|{folder}-Q4_K_M.gguf"
        assert make_run(hub, setting) == [convert, serve]
        assert make_run(hub, setting, "ARGS=-t 2") == [serve + "|-t|2"]
        assert hub.starts == [0]


@lib.test
def make_run_with_a_path_downloads_nothing():
    hub = Hub()
    assert make_run(hub, "MODEL=my small/model.gguf") == ["serve|-m|my small/model.gguf"]
    assert make_run(hub, "MODEL=small/small") == ["serve|-m|small/small"]
    assert hub.starts == []
