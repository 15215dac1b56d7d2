"""Needle recall of llama.cpp, on the very tokens that `engine eval needle` is given.

    engine eval needle -m MODEL.gguf FLAGS --results engine.jsonl
    engine eval needle -m MODEL.gguf FLAGS --write-prompts prompts.jsonl
    PYTHONPATH=tests python3 -m bench.needle_peer MODEL.gguf prompts.jsonl peer.jsonl engine.jsonl

It resumes from peer.jsonl, and exits with 1 if the engine finds fewer needles at any length.
"""

import argparse
import contextlib
import http.client
import json
import re
import shlex
import sys
from pathlib import Path

from bench.json_lines import Record, replace_lines, whole_lines
from bench.servers import server


def ask(port: int, prompt: Record) -> Record:
    body = {"prompt": prompt["tokens"], "n_predict": prompt["token_cap"], "temperature": 0}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as peer:
        peer.request("POST", "/completion", json.dumps(body))
        answer = json.loads(peer.getresponse().read())
    assert answer["tokens_evaluated"] == len(prompt["tokens"]), answer
    found = prompt["number"] in re.findall("[0-9]+", answer["content"])
    return {key: prompt[key] for key in ("length", "number")} | {
        "correct": found,
        "reply": answer["content"],
    }


def run_peer(prompts: list[Record], options: argparse.Namespace) -> list[Record]:
    done = whole_lines(options.peer_results)
    if len(done) >= len(prompts):
        return done
    context = max(prompt["length"] for prompt in prompts) + 1
    command = [options.peer, "-c", context, "-np", 1, *shlex.split(options.settings)]
    with server(command, options) as port:
        for prompt in prompts[len(done) :]:
            done.append(ask(port, prompt))
            replace_lines(options.peer_results, done)
    return done


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("model", "prompts", "peer_results", "engine_results"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--peer", default="llama-server")
    parser.add_argument("--settings", default="", help="its further flags, such as '-ctk q4_0'")
    parser.add_argument("--threads", "-t", type=int, default=-1)
    options = parser.parse_args()
    prompts = whole_lines(options.prompts)
    ours = whole_lines(options.engine_results)[1:]
    theirs = run_peer(prompts, options)
    for side in (ours, theirs):
        if [record["number"] for record in side] != [prompt["number"] for prompt in prompts]:
            sys.exit("the results are unfinished, or of other prompts")
    status = 0
    for length in sorted({prompt["length"] for prompt in prompts}):
        pairs = [pair for pair in zip(ours, theirs, strict=True) if pair[0]["length"] == length]
        found = [sum(pair[side]["correct"] for pair in pairs) for side in (0, 1)]
        same = sum(a["reply"] == b["reply"] for a, b in pairs)
        print(f"{length} tokens: of {len(pairs)}, engine {found[0]}, peer {found[1]}; {same} alike")
        status |= found[0] < found[1]
    return status


if __name__ == "__main__":
    sys.exit(main())
