#!/bin/sh
# The test runner and the harness must notice every way in which a test can fail.
. tests/lib.sh

# summary_of NAME LINE...: the last line and the status of a run of this one script.
summary_of() {
    rm -rf "$TEMP/tests"
    mkdir "$TEMP/tests"
    cp tests/run.sh tests/lib.sh tests/lib.py "$TEMP/tests"
    name=$1
    shift
    printf '%s\n' "$@" > "$TEMP/tests/$name"
    status=0
    sh "$TEMP/tests/run.sh" "$name" > "$TEMP/output" 2>&1 || status=$?
    echo "$(tail -n 1 "$TEMP/output"); $status"
}

runner_fails_a_script_that_dies_or_is_silent() {
    expect_equal "$(summary_of a_test.sh 'echo PASS a')" "1 passed, 0 failed, 0 skipped; 0"
    expect_equal "$(summary_of a_test.sh 'echo PASS a' 'exit 3')" "1 passed, 1 failed, 0 skipped; 1"
    expect_equal "$(summary_of a_test.sh true)" "0 passed, 1 failed, 0 skipped; 1"
}

runner_strict_fails_only_the_skips_that_can_be_mended() {
    set -- a_test.sh '. tests/lib.sh' 'run_test a need_tool no-such-tool' \
        'run_test b need_data none'
    export STRICT=
    expect_equal "$(summary_of "$@")" "0 passed, 0 failed, 2 skipped; 0"
    export STRICT=1
    expect_equal "$(summary_of "$@")" "0 passed, 1 failed, 1 skipped; 1"
}

runner_sees_shell_failures() {
    expect_equal "$(summary_of a_test.sh '. tests/lib.sh' 'a() { false; true; }' \
        'b() { fail in a pipeline | cat; }' 'c() { expect_equal 1 2; }' \
        'd() { expect_contains abc d; }' 'e() { expect_refusal "" true; }' \
        'run_tests a b c d e no_such_function true')" "1 passed, 6 failed, 0 skipped; 1"
}

runner_sees_python_failures() {
    need_tool "$PYTHON"
    export STRICT=
    expect_equal "$(summary_of a_test.py 'import lib' 'lib.run_test("a", lambda: 1 / 0)' \
        'lib.run_test("b", lib.need_module, "no_such_module")' 'lib.run_test("c", print)' \
        'lib.need_tool("no-such-tool")' 'print("PASS unreached")')" \
        "1 passed, 1 failed, 2 skipped; 1"
}

# Prints the results of a unit program whose tests have the bodies given, in order.
unit_results() {
    echo '#include "tests/harness.h"' > "$TEMP/planted.c"
    number=0
    for body in "$@"; do
        echo "TEST(t$((number += 1))) { $body }" >> "$TEMP/planted.c"
    done
    objects=$BUILD/hosted/obj/tests/hosted
    # shellcheck disable=SC2046 # one word for each flag
    "$CC" -I. $(sanitizer_flags) -no-pie "$TEMP/planted.c" "$objects/unit_main.o" \
        "$objects/platform.o" "$BUILD/hosted/library.a" -pthread -o "$TEMP/unit"
    "$TEMP/unit" 2> /dev/null | cut -c 1-4 | xargs
}

sanitizer_flags() {
    grep -oE -- '-f(no-)?sanitize[^ ]*' "$BUILD/hosted/flags" || true
}

harness_sees_failures() {
    expect_equal "$(unit_results 'CHECK(1);' 'CHECK(0);' 'CHECK_EQ(1, 2);' '' \
        'CHECK_STR(STR("ab"), "a");' 'CHECK_BYTES("ab", "ac", 2);' 'CHECK_CONTAINS("ab", "c");' \
        'CHECK(1); ASSERT(0);' 'test_skip("why");')" "PASS FAIL FAIL FAIL FAIL FAIL FAIL FAIL SKIP"
}

sanitizers_see_inside_arenas() {
    [ -n "$(sanitizer_flags)" ] || skip "$CC cannot build with ASan and UBSan"
    block='Arena *a = test_arena(); volatile char *p = arena_array(a, 64, 1);
        CHECK(arena_array(a, 64, 1));'
    expect_equal "$(unit_results "$block p[63] = 1;" "$block p[64] = 1;" \
        "$block arena_rewind(a, 0); p[0] = 1;" 'volatile int x = 2147483647; x += 1; CHECK(1);')" \
        "PASS FAIL FAIL FAIL"
}

run_tests runner_fails_a_script_that_dies_or_is_silent \
    runner_strict_fails_only_the_skips_that_can_be_mended runner_sees_shell_failures \
    runner_sees_python_failures harness_sees_failures sanitizers_see_inside_arenas
