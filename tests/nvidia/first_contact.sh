#!/bin/sh
# first_contact.sh FOLDER [--small]: everything that a first session with a GPU should find out, in
# eight minutes at most and with no network. docs/gpu-check.md describes the steps.
#
# It runs what `make gpu-kit` left in $KIT, and Python's standard library. $ENGINE replaces the
# kit's engine, and --small picks sizes that suit the simulator.
set -u

here=$(cd "$(dirname "$0")" && pwd)
KIT=$(cd "${KIT:-$here/../../build/gpu-kit}" 2> /dev/null && pwd)
ENGINE=${ENGINE:-$KIT/engine}
PYTHON=${PYTHON:-python3}
export PYTHONDONTWRITEBYTECODE=1

refuse() {
    echo "first_contact.sh: $*" >&2
    exit 2
}

case $#:${2:-} in
1:) size='' small_model=small large_model=7b times=1000 tokens=16 prompt=512 runs=5 ;;
2:--small) size=--small small_model=tiny large_model=tiny times=2 tokens=2 prompt=9 runs=1 ;;
*) refuse "usage: first_contact.sh FOLDER [--small]" ;;
esac
[ -x "$KIT/make_shaped_model" ] || refuse "there is no kit: run 'make gpu-kit', or set KIT"
out=$1
[ ! -e "$out/summary.txt" ] || refuse "$out already holds a run's results"
logs=$out/logs
mkdir -p "$logs" || refuse "cannot write to $out"
models=$(mktemp -d) || exit 2
trap 'rm -rf "$models"' EXIT
trap 'exit 130' INT TERM

started=$(date +%s)
failures=0
switches=none

say() {
    printf '%s\n' "$*" | tee -a "$out/summary.txt"
}

# step NAME SECONDS COMMAND...: its output goes to NAME.txt, and the rest to NAME.log. It gets less
# time if the run's end is near; the last 25 of the 480 seconds are kept for closing.
step() {
    name=$1 allowed=$2 began=$(date +%s)
    shift 2
    left=$((started + 455 - began))
    [ "$allowed" -le $left ] || allowed=$left
    status=124
    : > "$logs/$name.txt"
    if [ "$allowed" -gt 0 ]; then
        timeout -k 3 "$allowed" "$@" < /dev/null > "$logs/$name.txt" 2> "$logs/$name.log"
        status=$?
    fi
    detail=$(tail -n 1 "$logs/$name.txt" | cut -c 1-80)
    case $status in
    0) verdict=ok ;;
    124 | 137) verdict=FAILED detail="out of time" ;;
    *) verdict=FAILED detail=$(tail -q -n 1 "$logs/$name.txt" "$logs/$name.log" | cut -c 1-200 | paste -s -d ' ') ;;
    esac
    [ $status -eq 0 ] || failures=$((failures + 1))
    say "$(printf '%-14s%-8s%3s s  %s' "$name" $verdict $(($(date +%s) - began)) "$detail")"
    return $status
}

# Each of these fails if the CPU has to take over.
gpu_step() {
    step "$@" --gpu-layers all --gpu-switches "$switches"
}

# facts NAME SECONDS COMMAND...: any of the commands may be missing or refused.
facts() {
    facts_file=$logs/$1.txt each=$2
    shift 2
    for command in "$@"; do
        echo "\$ $command"
        timeout -k 1 "$each" sh -c "$command" < /dev/null
    done > "$facts_file" 2>&1
}

# Without persistence mode the driver starts a card anew, for seconds, whenever no one has it open.
hold_card() {
    for card in /dev/nvidia[0-9]*; do
        [ -r "$card" ] && command exec 9< "$card" && return
    done
}

describe_machine() {
    facts machine 15 'uname -a' id nproc 'grep -m 1 "model name" /proc/cpuinfo' 'head -n 3 /proc/meminfo' \
        'ulimit -a' "df -h '$models'" 'cat /proc/driver/nvidia/version' 'ls -l /dev/nvidia*' \
        'nvidia-smi -q' 'nvidia-smi conf-compute -f' "'$ENGINE' --version"
}

# The recorder's log and the shim's trace have one format.
capture_libcuda() {
    step libcuda 40 env LD_PRELOAD="$KIT/record.so" "$KIT/launch" "$KIT/probes.cubin"
}

check_stages() {
    # shellcheck disable=SC2086
    step gpu-check 170 "$ENGINE" gpu-check --search $size
    sed 's/^/    /' "$logs/gpu-check.txt" | tee -a "$out/summary.txt"
    # The last that mended a stage, since a run that was cut short has no closing line.
    switches=$(sed -n 's/.* MENDED  by \([a-z0-9,-]*\), after: .*/\1/p' "$logs/gpu-check.txt" | tail -n 1)
    switches=${switches:-none}
    step trace 30 "$ENGINE" gpu-check --small --trace --gpu-switches "$switches" \
        --stage grid --stage shared --stage large-shared
    step comparison 10 "$PYTHON" "$here/capture/compare.py" "$logs/libcuda.log" "$logs/trace.log"
    broken=$(awk '$2 == "FAILED" || $2 == "MENDED" { print $1; exit }' "$logs/gpu-check.txt")
    [ -z "$broken" ] || step first-failure 20 "$ENGINE" gpu-check --small --trace --stage "$broken"
}

# Decoding reads the GPU's weights once for each token.
report_bandwidth() {
    best=$(awk '$1 == "bandwidth" && $2 == "ok" { print $3 }' "$logs/gpu-check.txt")
    tr ',{' '\n' < "$logs/bench.txt" | awk -F : -v best="${best:-0}" '
        { value[$1] = $2 }
        END {
            rate = value["\"decode_tps\""] * value["\"gpu_weight_bytes\""] / 1e6
            printf "    prefill %s tokens/s; decode %s tokens/s, about %d MB/s", \
                value["\"prefill_tps\""], value["\"decode_tps\""], rate
            if (best > 0)
                printf ", %d%% of the measured bandwidth", 100 * rate / best
            print ""
        }' | tee -a "$out/summary.txt"
}

run_models() {
    step small-model 20 "$KIT/make_shaped_model" $small_model "$models/small.gguf"
    gpu_step small-digests 60 "$PYTHON" "$here/same_digest.py" "$ENGINE" "$models/small.gguf" $times $tokens
    step large-model 60 "$KIT/make_shaped_model" $large_model "$models/large.gguf"
    gpu_step bench 60 "$ENGINE" bench -m "$models/large.gguf" -p $prompt -n $((8 * tokens)) -r $runs \
        --no-hash --json && report_bandwidth
    if [ -n "$size" ]; then
        gpu_step audit 150 "$ENGINE" audit -m "$models/small.gguf" --suite 1
    else
        gpu_step audit 150 "$ENGINE" audit
    fi
    gpu_step large-digests 120 "$PYTHON" "$here/same_digest.py" "$ENGINE" "$models/large.gguf" $times 4
}

# Which of these is fastest decides the default.
time_launches() {
    for other in host-descriptors mapped-descriptors prefetch-launch minimal-descriptor \
        flush-barriers drain-barriers; do
        # shellcheck disable=SC2086
        timeout -k 1 5 "$ENGINE" gpu-check $size --stage latency --gpu-switches "$1$other" 2>&1 |
            sed "s/^latency */    $other: /;q"
        [ $(($(date +%s) - started)) -lt 445 ] || break
    done | tee -a "$out/summary.txt"
}

hold_card
describe_machine
capture_libcuda
check_stages
run_models
if [ $(($(date +%s) - started)) -lt 445 ]; then
    say "latency with other switches:"
    time_launches "$(echo "$switches," | sed 's/^none,//')"
fi
facts afterwards 5 'dmesg | tail -n 200' nvidia-smi

# A few files are easier to carry home than forty.
cp "$logs/comparison.txt" "$out"
tar -C "$out" -czf "$out/logs.tar.gz" logs && rm -r "$logs"
say "$failures steps failed, in $(($(date +%s) - started)) s, with the switches: $switches"
[ $failures -eq 0 ]
