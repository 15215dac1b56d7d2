#!/bin/sh
# engine gpu-check, on the simulator.
. tests/lib.sh

# check SETTINGS FLAG...: leaves the lines in $lines, and the exit status in $status.
check() {
    need_simulator
    settings=$1
    shift
    status=0
    lines=$(ENGINE_SIMULATOR=$settings "$SIMULATED_ENGINE" gpu-check --small \
        --stage-limit 1000 "$@" 2> "$TEMP/errors") || status=$?
}

listed() {
    "$ENGINE" gpu-check --list | awk -v wanted="$1" '/:$/ { part = $0; next } part == wanted { print $1 }'
}

failed_stages() {
    echo "$lines" | awk '$2 == "FAILED" { print $1 }' | xargs
}

every_stage_passes() {
    check ""
    expect_equal "$(echo "$lines" | awk '$2 == "ok" { print $1 }')" "$(listed Stages:)"
    expect_equal $status 0
}

every_switch_gives_the_same_results() {
    for switch in $(listed Switches:); do
        check "" --gpu-switches "$switch" --stage chain --stage repeat
        expect_equal "$status $(echo "$lines" | tail -n 1)" "0 switches: $switch"
    done
}

each_stage_notices_its_kernel_going_wrong() {
    for pair in store:store grid:grid shared:small_shared large-shared:large_shared atomic:atomic \
        shuffle:shuffle dp4a:dot mma:tile chain:step repeat:tile latency:store bandwidth:read; do
        check "corrupt=k_probe_${pair#*:}" --stage copy --stage "${pair%:*}"
        expect_equal "$status $(failed_stages)" "1 ${pair%:*}"
        expect_contains "$lines" "words are wrong"
    done
}

faults_and_hangs_are_named() {
    check fault=5 --stage open --stage store --stage grid
    expect_equal "$status $(failed_stages)" "1 store grid"
    expect_contains "$lines" "Xid 31: an access to a bad address"
    check hang=1 --stage open --deadline 7
    expect_contains "$lines" "first signal failed: the GPU timed out after 7 ms"
}

a_search_that_mends_nothing_keeps_no_switch() {
    check corrupt=k_probe_small_shared --search --stage shared
    expect_equal "$status $(echo "$lines" | tail -n 1)" "1 switches: none"
    expect_contains "$(cat "$TEMP/errors")" "shared with spare-barrier: "
}

without_a_driver_each_stage_says_so() {
    [ ! -e /dev/nvidiactl ] || skip_unavailable "this machine has an NVIDIA driver"
    expect_refusal "2 of 2 stages failed" "$ENGINE" gpu-check --stage open --stage copy
    expect_equal "$("$ENGINE" gpu-check --stage open 2> /dev/null | head -n 1)" \
        "open          FAILED  no NVIDIA driver is loaded: cannot open /dev/nvidiactl: no such file or directory"
}

bad_names_are_refused() {
    expect_refusal "no stage is called 'opne'" "$ENGINE" gpu-check --stage opne
    expect_refusal "no GPU switch is called 'fast'" "$ENGINE" gpu-check --gpu-switches fast
}

the_manual_has_every_stage_and_switch() {
    for name in $(listed Stages:) $(listed Switches:); do
        grep -q "^| [^|]*\`$name\`" docs/gpu-check.md || fail "no row for $name"
    done
}

run_tests every_stage_passes every_switch_gives_the_same_results \
    each_stage_notices_its_kernel_going_wrong faults_and_hangs_are_named \
    a_search_that_mends_nothing_keeps_no_switch without_a_driver_each_stage_says_so \
    bad_names_are_refused the_manual_has_every_stage_and_switch
