#!/bin/sh
# Replays each fuzz target's seeds and past findings under the sanitizers.
. tests/lib.sh

replay() {
    set -- "tests/fuzz/corpus/$target"/*
    [ -f "$1" ] || fail "tests/fuzz/corpus/$target holds no seeds"
    "$BUILD/replay/$target" "$@" 2> "$TEMP/log" || {
        tail -n 60 "$TEMP/log" | grep -v '^replaying' | head -n 20
        fail "crashed $(grep '^replaying' "$TEMP/log" | tail -n 1)"
    }
}

for source in tests/fuzz/*.c; do
    target=$(basename "$source" .c)
    run_test "fuzz_replay_$target" replay
done
