#!/bin/sh
# The script of first contact, on the simulator and the stand-in for libcuda.
. tests/lib.sh

root=$PWD

need_kit() {
    need_tool "$PYTHON"
    need_simulator
}

# contact SETTINGS: leaves the exit status in $status, and the summary in $summary.
contact() {
    need_kit
    cd "$TEMP" # the stand-in makes its files here
    status=0
    ENGINE_SIMULATOR=$1 ENGINE=$SIMULATED_ENGINE KIT=$BUILD/gpu-kit LD_LIBRARY_PATH=$TOOLS/fake_cuda \
        sh "$root/tests/nvidia/first_contact.sh" results --small || status=$?
    summary=$(cat results/summary.txt)
    expect_equal "$(cd results && echo *)" "comparison.txt logs.tar.gz summary.txt"
}

# steps VERDICT
steps() {
    echo "$summary" | awk -v verdict="$1" '/^[a-z]/ && $2 == verdict { print $1 }' | xargs
}

every_step_passes() {
    contact ""
    expect_equal "$status $(steps ok)" \
        "0 libcuda gpu-check trace comparison small-model small-digests large-model bench audit large-digests"
    expect_contains "$summary" "% of the measured bandwidth"
    expect_refusal "already holds" env KIT="$BUILD/gpu-kit" sh "$root/tests/nvidia/first_contact.sh" results
}

every_step_is_tried_on_a_broken_machine() {
    contact absent=nvidia-uvm
    expect_equal "$status $(steps FAILED)" \
        "1 gpu-check trace comparison first-failure small-digests bench audit large-digests"
    expect_contains "$summary" "nvidia-uvm module is not loaded"
    expect_contains "$(tar -xzOf results/logs.tar.gz logs/first-failure.log)" "# list the cards"
}

digests() {
    ENGINE_SIMULATOR=$1 "$PYTHON" tests/nvidia/same_digest.py "$SIMULATED_ENGINE" "$TEMP/model" 2 2 --gpu-layers all
}

right_digests_from_the_cpu_do_not_count() {
    need_kit
    "$TOOLS/make_shaped_model" tiny "$TEMP/model"
    expect_contains "$(digests "report=$TEMP/report")" "2 of 2 answers"
    last=$(simulated submissions "$TEMP/report")
    expect_refusal "the CPU takes over" digests "fault=$last"
}

run_tests every_step_passes every_step_is_tried_on_a_broken_machine \
    right_digests_from_the_cpu_do_not_count
