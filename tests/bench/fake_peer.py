"""Stands in for a peer's programs: fake_peer.py cpp|ik PROGRAM FLAGS. Its speeds follow from its
flags, and it refuses those that the real program lacks."""

import argparse
import json
import sys

kind, program, *words = sys.argv[1:]
parser = argparse.ArgumentParser()
numbers = {
    "llama-bench": "-t -p -n -r -fa " + ("-d --repack" if kind == "cpp" else "-w -rtr -mqkv"),
    "llama-batched-bench": "-t -c -npp -ntg -npl -fa",
    "llama-sweep-bench": "-t -c -b -ub -n --sweep-stride -fa",
    "llama-simple": "-n",
}[program].split()
for flag in numbers:
    parser.add_argument(flag, type=int, default=0)
for flag in ("--no-warmup", *(("-kvu", "--no-repack") if kind == "cpp" else ("-rtr", "-mqkv"))):
    if flag not in numbers:
        parser.add_argument(flag, action="store_true")
parser.add_argument("-m", required=True)
parser.add_argument("-o", choices=["json"], help="--run-time-repack" if kind == "ik" else None)
parser.add_argument("prompt", nargs="?")
args = parser.parse_args(words)
given = vars(args)

if given.get("mqkv"):
    sys.exit("cannot merge")
if kind == "cpp":  # flash attention helps its prefill, and hinders its decode
    prefill, decode = (100, 10) if given.get("fa") else (80, 20)
else:
    prefill, decode = (400 if args.rtr else 200) + args.fa * 100, 40 if args.rtr else 30

if program == "llama-bench":
    slowing = 2 if given.get("d") else 1
    tests = [
        {"build_commit": "f00d", "build_number": 7, "n_prompt": p, "n_gen": n, "samples_ts": rates}
        for p, n, speed in ((args.p, 0, prefill), (0, args.n, decode))
        if (rates := [speed / slowing] * args.r) and p + n
    ]
    print("[\n==== {a log line}\n" + json.dumps(tests, indent=2)[1:])
elif program == "llama-batched-bench":
    assert args.c >= args.npl * (args.npp + args.ntg)
    total = decode * args.npl * (2 if given.get("kvu") else 1)
    print(f"| PP | S_PP t/s | S_TG t/s |\n|---|---|---|\n| {args.npp} | {prefill} | {total} |")
elif program == "llama-sweep-bench":
    print("| PP | N_KV | S_PP t/s | S_TG t/s |", file=sys.stderr)
    for depth in range(0, args.c, args.ub * args.sweep_stride):
        slowing = 2 if depth else 1
        print(
            f"| {args.ub} | {depth} | {prefill / slowing} | {decode / slowing} |", file=sys.stderr
        )
else:
    print(args.prompt + " Paris")
