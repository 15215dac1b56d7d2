"""Times the engine beside llama.cpp and ik_llama.cpp on one file, and prints the table.
Samples are saved as they arrive. The same command resumes a run; more --rounds extend it."""

import argparse
import hashlib
import sys
from pathlib import Path

from results import ENGINE, LIMIT, BenchError, Results
from rows import USES, Comparison, settings_fact
from sides import Engine, LlamaCpp, Work, default_threads, find_program, open_peer
from table import report

ROWS = ("speed", "depth", "parallel", "start", "memory", "bandwidth", "cost")
PARALLEL_PROMPT = 16  # tokens that each sequence has before it decodes
BANDWIDTH_TOKENS = 32


def count(word: str) -> int:
    if int(word) < 0:
        raise ValueError
    return int(word)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("engine")
    add("model", type=Path)
    add("peers", nargs="*", metavar="[NAME=]LLAMA-BENCH", help="its other programs lie beside it")
    add("--rows", default=",".join(ROWS), help="some of %(default)s")
    add("--rounds", type=float, default=5, help="of A B C C B A (5); 0.5 is A B C")
    add("--results", type=Path, help="the file of samples (one in build/bench, named by the setup)")
    add("--settings", action="append", default=[], metavar="PEER[:USE]=FLAGS",
        help=f"llama-bench flags, in place of the trial; uses are {', '.join(USES)}")  # fmt: skip
    add("--engine-flags", default="", metavar="FLAGS", help="such as '--kernels avx2'")
    add("-t", type=count, help="threads (the engine's default)")
    add("-p", type=count, default=512, help="tokens to prefill (512); 0 skips it")
    add("-n", type=count, default=128, help="tokens to decode (128); 0 skips it")
    add("-d", type=count, default=4096, help="the depth row's tokens in the cache (4096)")
    add("-r", type=count, default=1, help="the depth row's samples from each fill (1)")
    add("--parallel", type=count, default=8, help="the parallel row's sequences (8)")
    add("--steps", type=count, default=32, help="the parallel row's tokens per sequence (32)")
    return parser.parse_intermixed_args()


def check_arguments(args: argparse.Namespace, rows: list[str]) -> None:
    for row in rows:
        if row not in ROWS:
            raise BenchError(f"no row '{row}'; there are {', '.join(ROWS)}")
    if args.rounds <= 0 or args.rounds % 0.5:
        raise BenchError("--rounds must be a positive multiple of 0.5")
    if not (args.t != 0 and args.d and args.r and args.steps) or args.parallel < 2:
        raise BenchError("-t, -d, -r and --steps must be at least 1, and --parallel at least 2")
    if not (args.p or args.n):
        raise BenchError("-p and -n are both 0, so there is nothing to measure")


def given_settings(words: list[str], peers: list[LlamaCpp]) -> dict[str, str]:
    """As facts. A later word overrides an earlier one."""
    facts = {}
    for word in words:
        target, equals, flags = word.partition("=")
        name, _, use = target.partition(":")
        if name not in (peer.name for peer in peers):
            raise BenchError(f"--settings: no peer is named '{name}'")
        if use and use not in USES:
            raise BenchError(f"--settings: no use '{use}'; there are {', '.join(USES)}")
        if not equals or len(flags.split()) % 2:
            raise BenchError(f"--settings: give each flag with its value, as in '{name}=-fa 1'")
        facts |= {settings_fact(name, each): flags for each in ([use] if use else USES)}
    return facts


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_results(args: argparse.Namespace, engine: Engine, peers: list[LlamaCpp]) -> Results:
    # Hashing the model also brings it into the page cache.
    facts = {"model": args.model.name, "model sha256": sha256(args.model), "threads": str(args.t)}
    facts |= {"engine flags": args.engine_flags}
    facts |= {f"{side.name} program": sha256(side.program)[:16] for side in (engine, *peers)}
    facts |= given_settings(args.settings, peers)
    setup = hashlib.sha256(repr(facts).encode()).hexdigest()[:8]
    results = Results(args.results or Path(f"build/bench/{args.model.stem}-{setup}.jsonl"))
    for fact, value in facts.items():
        results.state(fact, value)
    return results


def compare(args: argparse.Namespace) -> None:
    rows = args.rows.split(",")
    check_arguments(args, rows)
    model = args.model.absolute()
    program = find_program(args.engine)
    args.t = args.t or default_threads(program, model)
    engine = Engine(program, model, args.t, args.engine_flags.split())
    peers = [open_peer(word, model, args.t) for word in args.peers]
    if len({ENGINE, LIMIT, *(peer.name for peer in peers)}) < len(peers) + 2:
        raise BenchError("two sides have one name; give a peer as NAME=PATH")
    compared = {
        "speed": Work(args.p, args.n),
        "depth": Work(args.p, args.n, args.d, repetitions=args.r),
        "parallel": Work(0, args.steps, PARALLEL_PROMPT, args.parallel),
    }
    # A missing program is reported now, not many minutes into the run.
    for peer in peers:
        for row in compared.keys() & rows:
            peer.program_for(compared[row])
        if "start" in rows:
            peer.start_program()

    results = open_results(args, engine, peers)
    print(f"samples go to {results.path}", file=sys.stderr)
    comparison = Comparison(results, engine, peers, turns=int(2 * args.rounds))
    others = {
        "start": comparison.start,
        "memory": lambda: comparison.memory(Work(max(args.p, 1), 1)),
        "bandwidth": lambda: comparison.bandwidth(Work(0, BANDWIDTH_TOKENS)),
        "cost": comparison.cost,
    }
    for row in rows:
        if row in compared:
            comparison.speed(compared[row])
        else:
            others[row]()
    print(report(results), end="")


def main() -> None:
    try:
        compare(parse_arguments())
    except (BenchError, OSError) as error:
        sys.exit(f"compare: {error}")
    except KeyboardInterrupt:
        sys.exit("compare: interrupted; the same command resumes")


if __name__ == "__main__":
    main()
