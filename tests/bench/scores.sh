#!/bin/sh
# The scores of docs/eval.md. Each run resumes, and leaves NAME.jsonl and NAME.json in the folder.
#     sh tests/bench/scores.sh ./engine MODEL.gguf ENCODER.gguf DATA FOLDER NAME...
# OPTIONS holds further flags, such as "-t 1 --limit 200".
set -eu
engine=$1 model=$2 encoder=$3 data=$4 folder=$5
shift 5

score() {
    # shellcheck disable=SC2086 # OPTIONS is a list of words
    "$engine" eval "$@" -m "$model" --results "$folder/$name.jsonl" --json ${OPTIONS:-} \
        > "$folder/$name.part"
    mv "$folder/$name.part" "$folder/$name.json"
}

mkdir -p "$folder"
for name; do
    case $name in
    arc-easy) score choices -f "$data/eval/arc-easy-test.jsonl" --control "$encoder" ;;
    mmlu-pro)
        score choices -f "$data/eval/mmlu-pro-sample.jsonl" --method letter --control "$encoder"
        ;;
    gsm8k) score answers -f "$data/eval/gsm8k-test.jsonl" -n 256 ;;
    arc-agi-2) score answers -f "$data/eval/arc-agi-2" -c 8192 --allow-too-long ;;
    needle) score needle -f "$data/text/tinyshakespeare.txt" --lengths 8192 --trials 1 ;;
    *) echo "no such set: $name" >&2 && exit 2 ;;
    esac
done
