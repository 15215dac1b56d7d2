#!/bin/sh
# Runs tests that are already built, and adds up their PASS, FAIL and SKIP lines.
#   sh tests/run.sh                  everything
#   sh tests/run.sh PATTERN...       the scripts whose path contains a pattern
#   sh tests/run.sh --unit [PREFIX]  the unit tests whose name starts with the prefix
set -u
cd "$(dirname "$0")/.." || exit 1

absolute() {
    case $1 in
    /*) echo "$1" ;;
    *) echo "$PWD/$1" ;;
    esac
}

BUILD=$(absolute "${BUILD:-build}")
ENGINE=$(absolute "${ENGINE:-engine}")
MODELS=$(absolute "${MODELS:-.models}")
DATA=$(absolute "${DATA:-../shared/data}")
UNIT=$(absolute "${UNIT:-$BUILD/hosted/unit}")
export BUILD ENGINE MODELS DATA
export HOSTED_ENGINE="$BUILD/hosted/engine" OTHER_ENGINE="$BUILD/other/engine" TOOLS="$BUILD/tools"
export SIMULATED_ENGINE="$BUILD/simulated/engine"
export CC="${CC:-cc}" PYTHON="${PYTHON:-python3}"
export PYTHONPATH="$PWD/tests${PYTHONPATH:+:$PYTHONPATH}" PYTHONDONTWRITEBYTECODE=1
# The caller's settings must not reach the engine, nor a make that a test starts.
unset ENGINE_MODEL ENGINE_SIMULATOR MAKEFLAGS MAKELEVEL MFLAGS

HANG_SECONDS=1200

work=$(mktemp -d) || exit 1
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
: > "$work/results"

report() {
    echo "$1" | tee -a "$work/results"
}

# run NAME COMMAND...: a program that dies or reports nothing is one more failure.
run() {
    name=$1
    shift
    mkdir "$work/temp"
    {
        TEMP=$work/temp TMPDIR=$work/temp timeout --foreground $HANG_SECONDS "$@" < /dev/null
        echo $? > "$work/status"
    } | tee "$work/output"
    rm -rf "$work/temp"
    status=$(cat "$work/status")

    if ! grep -aE '^(PASS|FAIL|SKIP) ' "$work/output" >> "$work/results"; then
        report "FAIL $name: printed no result (status $status)"
    elif [ "$status" -ne 0 ] && ! grep -aq '^FAIL ' "$work/output"; then
        report "FAIL $name: died with status $status"
    fi
}

run_script() {
    case $1 in
    *.sh) run "$1" sh "$1" ;;
    *) if command -v "$PYTHON" > /dev/null; then
        run "$1" "$PYTHON" "$1"
    else
        report "SKIP $1: $PYTHON is not installed"
    fi ;;
    esac
}

if [ "${1:-}" = --unit ]; then
    run "unit tests ${2:-}" "$UNIT" "${2:-}"
else
    [ $# -gt 0 ] || run "unit tests" "$UNIT"
    patterns=$(printf '%s\n' "$@")
    scripts=$(find tests -name '*_test.sh' -o -name '*_test.py' | grep -F "$patterns" | sort)
    for script in $scripts; do
        run_script "$script"
    done
    [ -s "$work/results" ] || report "FAIL $*: no such test script"
fi

if [ "${STRICT:-}" = 1 ]; then
    sed '/: unavailable: /!s/^SKIP \(.*\)/FAIL \1 (a skip, under STRICT=1)/' "$work/results"
else
    cat "$work/results"
fi > "$work/final"

count() {
    grep -ac "^$1 " "$work/final"
}

echo
grep -a '^SKIP ' "$work/final"
grep -a '^FAIL ' "$work/final"
echo "$(count PASS) passed, $(count FAIL) failed, $(count SKIP) skipped"
[ "$(count FAIL)" -eq 0 ]
