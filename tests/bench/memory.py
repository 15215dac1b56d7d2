"""Measures peak resident memory against the limits that docs/memory.md states.

dense    A model of Llama 2 7B's shape, against its file, the KV cache, 10% of the file and 64 MiB.
experts  A mixture of experts under --memory of half its file, in `run` and in `serve`, against that
         limit and the digest of the resident run.

The weights are generated, into a folder that is removed afterwards (4.1 GB for `dense`), unless
--model names a file. Each run fills its context. The exit status is 1 if a limit is passed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shaped_model

MIB = 1 << 20
LLAMA_7B = shaped_model.Shape(32, 4096, 11008, 32, 32, 32000)
MIXTURE = shaped_model.Shape(12, 1024, 768, 16, 4, 32000, experts=64, chosen=4)
ANSWER_TOKENS = 16
CLIENTS = 4


@dataclass
class Setup:
    engine: Path
    model: Path
    context: int

    def command(self, name: str, *flags: object) -> list[str]:
        words = [self.engine, name, "-m", self.model, "-c", self.context, *flags]
        return [str(word) for word in words]

    def prompt(self, start: int = 0) -> str:
        """A token for each character in any vocabulary; a few more may come before them."""
        marks = (f"{(start + i * i) % 7}{',;'[i % 3 // 2]}" for i in range(self.context))
        return "".join(marks)[: self.context - ANSWER_TOKENS - 4]


def run(setup: Setup, *flags: object) -> tuple[int, str]:
    """Peak bytes and the digest. By GNU time, as a child of ours would start from our peak."""
    command = setup.command(
        "run", "--raw", "-p", setup.prompt(), "--ignore-eos", "--digest", *flags
    )
    log = subprocess.run(
        ["time", "-f", "peak: %M", *command], capture_output=True, check=True
    ).stderr.decode()
    facts = dict(re.findall(r"^(peak|digest): (\w+)$", log, re.MULTILINE))
    return int(facts["peak"]) << 10, facts["digest"]


def complete(url: str, prompt: str) -> Any:
    body = {"prompt": prompt, "max_tokens": ANSWER_TOKENS, "ignore_eos": True, "receipt": True}
    with urllib.request.urlopen(f"{url}/v1/completions", json.dumps(body).encode()) as reply:
        return json.load(reply)["choices"][0]["receipt"]["replay"]["digest"]


def serve(setup: Setup, *flags: object) -> tuple[int, list[str]]:
    """Peak bytes, and the digests of several requests that are sent at once."""
    command = setup.command("serve", "--host", "127.0.0.1", "--port", 0, *flags)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            log = ""
            while "ready, serving" not in log:
                line = server.stderr.readline()
                assert line, log
                log += line
            url = re.findall(r"listening on (\S+)", log)[0]
            with ThreadPoolExecutor(CLIENTS) as pool:
                digests = list(pool.map(lambda i: complete(url, setup.prompt(i)), range(CLIENTS)))
            status = Path(f"/proc/{server.pid}/status").read_text()
            return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) << 10, digests
        finally:
            server.terminate()


def report(name: str, peak: int, limit: int, same: bool | None = None) -> bool:
    digest = {None: "", True: "; the resident digest", False: "; ANOTHER DIGEST"}[same]
    verdict = "within" if peak <= limit else "OVER"
    print(f"{name}: peak {peak / MIB:.1f} MiB, {verdict} {limit / MIB:.1f}{digest}", flush=True)
    return peak <= limit and same is not False


def dense(setup: Setup) -> bool:
    plan = json.loads(subprocess.check_output(setup.command("plan", "--json")))
    size, cache = setup.model.stat().st_size, plan["token"]["cache_bytes"]
    print(f"dense: file {size / MIB:.1f} MiB, KV cache {cache / MIB:.1f}, context {setup.context}")
    return report("  run", run(setup)[0], size + cache + size // 10 + 64 * MIB)


def experts(setup: Setup) -> bool:
    size = setup.model.stat().st_size
    limit = ("--memory", size // 2)
    resident_peak, expected = run(setup)
    print(
        f"experts: file {size / MIB:.1f} MiB, context {setup.context}, "
        f"resident peak {resident_peak / MIB:.1f}"
    )
    peak, digest = run(setup, *limit)
    passed = report("  run", peak, size // 2, digest == expected)
    peak, digests = serve(setup, *limit)
    return report("  serve", peak, size // 2, digests == serve(setup)[1]) and passed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("engine", type=Path)
    parser.add_argument("row", choices=["dense", "experts"])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--context", type=int, default=256)
    args = parser.parse_args()
    measure, shape = (dense, LLAMA_7B) if args.row == "dense" else (experts, MIXTURE)
    with tempfile.TemporaryDirectory() as folder:
        model = args.model or shaped_model.write(Path(folder) / "generated.gguf", shape)
        sys.exit(not measure(Setup(args.engine.resolve(), model, args.context)))


if __name__ == "__main__":
    main()
