#!/bin/sh
# The real binary's top-level behaviour, and `make install`.
. tests/lib.sh

version_names_the_arithmetic() {
    expect_equal "$("$ENGINE" --version | sed -n 1p)" "engine 0.1.0 (arithmetic version 1)"
    expect_equal "$(env -i "$ENGINE" --version <&- 2>&-)" "$("$HOSTED_ENGINE" --version)"
}

every_command_has_help() {
    commands=$("$ENGINE" --help | awk '/^  [a-z]/ { print $1 }')
    expect_contains "$commands" tokenize
    for command in $commands; do
        "$ENGINE" "$command" --help > "$TEMP/help"
        expect_contains "$(cat "$TEMP/help")" "Usage: engine $command"
        expect_equal "$("$ENGINE" help "$command")" "$(cat "$TEMP/help")"
        expect_equal "$(awk 'length > 100' "$TEMP/help")" ""
        expect_refusal "unknown option '--frobnicate'" "$ENGINE" "$command" --frobnicate
    done
}

unknown_command_is_refused() {
    expect_refusal "unknown command 'frob?nicate'" "$ENGINE" "$(printf 'frob\nnicate')"
}

version_into_a_full_disk() { "$ENGINE" --version > /dev/full; }
version_into_a_closed_stream() { "$ENGINE" --version >&-; }

lost_output_is_a_failure() {
    expect_refusal "cannot write to standard output" version_into_a_full_disk
    expect_refusal "cannot write to standard output" version_into_a_closed_stream
}

install_honours_prefix_and_destdir() {
    make --old-file="$ENGINE" ENGINE="$ENGINE" install PREFIX=/opt/x DESTDIR="$TEMP/a root"
    expect_equal "$(find "$TEMP/a root" -type f)" "$TEMP/a root/opt/x/bin/engine"
    expect_contains "$("$TEMP/a root/opt/x/bin/engine" --version)" "engine 0"
}

run_tests version_names_the_arithmetic every_command_has_help unknown_command_is_refused \
    lost_output_is_a_failure install_honours_prefix_and_destdir
