# shellcheck shell=sh
# For test scripts, which tests/run.sh starts in the repository's root:
#
#     . tests/lib.sh
#     version_names_the_program() {
#         expect_contains "$("$ENGINE" --version)" engine
#     }
#     run_tests version_names_the_program
set -u
: "${TEMP:?start this script with: sh tests/run.sh PATTERN}"

# Each of the next three ends the test that calls it, even from a pipeline or a substitution.
fail() { end_test FAIL "$*"; }
# For a missing tool or model, which STRICT=1 counts as a failure.
skip() { end_test SKIP "$*"; }
# For what nobody can install, a CPU feature or the outside data: always just a skip.
skip_unavailable() { end_test SKIP "unavailable: $*"; }

end_test() {
    [ -s "$verdict" ] ||
        printf '%s %s: %s\n' "$1" "$test_name" "$(printf %s "$2" | tr '\n' ' ')" > "$verdict"
    exit 1
}

# run_test NAME COMMAND...: runs it in a subshell under `set -e`, with its own empty $TEMP. Its
# output is shown only if it fails.
run_test() {
    test_name=$1
    shift
    test_folder=$(mktemp -d "$TEMP/XXXXXX")
    verdict=$test_folder.verdict
    TEMP=$test_folder
    (
        set -e
        "$@"
    ) > "$test_folder.log" 2>&1
    test_status=$?
    TEMP=${test_folder%/*}
    if [ ! -s "$verdict" ] && [ $test_status -eq 0 ]; then
        echo "PASS $test_name"
        return
    fi
    [ -s "$verdict" ] || echo "FAIL $test_name: a command failed with $test_status" > "$verdict"
    grep -q ^SKIP "$verdict" || tail -n 20 "$test_folder.log" | awk '{ print "    " $0 }'
    cat "$verdict"
}

# run_tests FUNCTION...: each is a test of the same name.
run_tests() {
    for test_function in "$@"; do
        run_test "$test_function" "$test_function"
    done
}

need_tool() {
    for tool in "$@"; do
        command -v "$tool" > /dev/null || skip "$tool is not installed"
    done
}

# need_aarch64 FOLDER: `make aarch64` can build $BUILD/FOLDER, and its programs can be run.
need_aarch64() {
    need_tool aarch64-linux-gnu-gcc qemu-aarch64
    [ "$1" = aarch64 ] || need_tool clang ld.lld
}

# The build found Clang and ptxas.
need_gpu_kernels() { need_gpu_kernels_in "$ENGINE"; }
need_gpu_kernels_in() { "$1" --version | grep -q "^GPU kernels" || skip "$("$1" --version | sed 1d)"; }

# $SIMULATED_ENGINE has GPU kernels to run.
need_simulator() {
    [ -x "$SIMULATED_ENGINE" ] || fail "no $SIMULATED_ENGINE; 'make simulated' builds it"
    need_gpu_kernels_in "$SIMULATED_ENGINE"
}

# simulated NAME FILE: a count from the report that ENGINE_SIMULATOR=report=FILE asked for.
simulated() { awk -v name="$1" '$1 == name { print $2 }' "$2"; }

need_model() { [ -e "$MODELS/$1" ] || skip "no $MODELS/$1; 'make models' fetches it"; }
need_data() { [ -e "$DATA/$1" ] || skip_unavailable "no $DATA/$1"; }

# expect_equal ACTUAL EXPECTED
expect_equal() { [ "$1" = "$2" ] || fail "got '$1', expected '$2'"; }

# expect_contains TEXT PART
expect_contains() {
    case $1 in
    *"$2"*) ;;
    *) fail "'$1' lacks '$2'" ;;
    esac
}

# expect_refusal PART COMMAND...: the command exits with 1 or 2, and writes one line to stderr
# that contains the part.
expect_refusal() {
    refusal_part=$1
    shift
    refusal_status=0
    "$@" > /dev/null 2> "$TEMP/refusal" || refusal_status=$?
    [ $refusal_status -eq 1 ] || [ $refusal_status -eq 2 ] || fail "'$*' exited with $refusal_status"
    [ "$(wc -l < "$TEMP/refusal")" -eq 1 ] ||
        fail "'$*' wrote not one line: $(cat "$TEMP/refusal")"
    expect_contains "$(cat "$TEMP/refusal")" "$refusal_part"
}
