#!/bin/sh
# The committed session files are still read, and still what the engine writes, on each processor.
. tests/lib.sh
. tests/int/session/kept.sh

# resumes COMMAND...
resumes() {
    for name in $kept_names; do
        file=$kept/$name.session
        resumed=$(kept_run "$name" "$@" --session "$file" --session-ro -p More. 2>&1)
        expect_contains "$resumed" "2 messages"
        case $resumed in *"session: 0 of"*) fail "$name: nothing was reused" ;; esac
        afresh=$(printf '%s\n' "$kept_prompt" More. | kept_run "$name" "$ENGINE" run 2>&1)
        expect_equal "${resumed##*digest: }" "${afresh##*digest: }"
        kept_write "$name" "$TEMP/again" "$@"
        cmp "$TEMP/again" "$file" || fail "$name is now written otherwise"
    done
}

kept_sessions_resume() {
    resumes "$ENGINE" run
}

kept_sessions_resume_on_aarch64() {
    need_aarch64 aarch64
    resumes qemu-aarch64 -cpu neoverse-n1 "$BUILD/aarch64/engine" run -t 2
}

run_tests kept_sessions_resume kept_sessions_resume_on_aarch64
