"""Times the engine beside llama-bench on one file: A B B A in each round, medians with spread."""

import argparse
import json
import os
import statistics
import subprocess

Speeds = tuple[float, float]  # prefill and decode, in tokens per second


def output(command: list[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def time_engine(engine: str, work: list[str]) -> Speeds:
    result = json.loads(output([engine, "bench", *work, "--json"]))
    return result["prefill_tps"], result["decode_tps"]


def time_peer(peer: list[str], work: list[str]) -> Speeds:
    prefill, decode = json.loads(output([*peer, *work, "-o", "json"]))
    return prefill["avg_ts"], decode["avg_ts"]


def summary(samples: list[float]) -> str:
    return f"{statistics.median(samples):.1f} ({min(samples):.1f} to {max(samples):.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine")
    parser.add_argument("peer", help="llama-bench, and any flags of its own, as one word")
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("-t", default=str(len(os.sched_getaffinity(0))))
    parser.add_argument("-p", default="512")
    parser.add_argument("-n", default="128")
    parser.add_argument("-d", default="0")
    args = parser.parse_args()
    work = ["-m", args.model, "-t", args.t, "-p", args.p, "-n", args.n, "-d", args.d, "-r", "1"]
    ours: list[Speeds] = []
    theirs: list[Speeds] = []
    for _ in range(args.rounds):
        ours.append(time_engine(args.engine, work))
        theirs += [time_peer(args.peer.split(), work) for _ in range(2)]
        ours.append(time_engine(args.engine, work))
    print("| Work | engine | peer | Ratio |\n| --- | --- | --- | --- |")
    for column, name in enumerate((f"Prefill, {args.p} tokens", f"Decode, {args.n} tokens")):
        a, b = ([speeds[column] for speeds in side] for side in (ours, theirs))
        ratio = statistics.median(a) / statistics.median(b)
        print(f"| {name} | {summary(a)} | {summary(b)} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
