# shellcheck shell=sh
# Builds a unit program of just some kernel tests, without sanitizers, in a few seconds.
shared=$TEMP/shared

# Headers in $TEMP come before the project's.
build() {
    $CC -std=c11 -O1 -w -D_GNU_SOURCE -DUNROLLED= -I"$TEMP" -I. -ffunction-sections "$@"
}

# compile_shared SOURCE...: these, and what every such program needs.
compile_shared() {
    mkdir "$shared"
    for source in "$@" tests/kernels/inputs.c tests/harness.c tests/hosted/unit_main.c \
        tests/hosted/platform.c kernels/matrix.c kernels/pack.c gguf/blocks.c gguf/types.c \
        gguf/dequantize.c rt/fixed/precise.c rt/arena.c rt/base.c rt/format.c rt/str.c rt/utf8.c \
        rt/buffer.c rt/linux/memory.c rt/linux/process.c rt/linux/error.c rt/linux/file.c \
        rt/linux/x86/abi.c rt/log.c rt/sync.c rt/linux/time.c; do
        build -c "$source" -o "$shared/$(echo "$source" | tr / _).o" || return 1
    done
}

# link_unit FILE...: makes $TEMP/unit.
link_unit() {
    build "$@" "$shared"/*.o -no-pie -Wl,--gc-sections -pthread -lm -o "$TEMP/unit"
}
