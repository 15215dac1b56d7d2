#!/bin/sh
# What the linked engine may contain. Each check is also shown a program that it must refuse.
. tests/lib.sh

only_allowed_opcodes() {
    sh tests/rules/opcodes.sh "$1" || fail "$1 has instructions outside the allowed ones"
}

# Built by whichever of the two compilers did not build $ENGINE.
other_compiler_uses_only_allowed_opcodes() {
    need_tool gcc clang
    only_allowed_opcodes "$OTHER_ENGINE"
}

# plant OPCODE SOURCE [FLAG...]: the audit refuses the compiled source, naming the opcode.
plant() {
    opcode=$1
    echo "$2" > "$TEMP/planted.c"
    shift 2
    "$CC" -O2 -c "$@" "$TEMP/planted.c" -o "$TEMP/planted.o"
    if sh tests/rules/opcodes.sh "$TEMP/planted.o" > "$TEMP/found"; then
        fail "the audit passed a planted $opcode"
    fi
    expect_contains "$(cat "$TEMP/found")" "$opcode"
}

opcode_audit_refuses_planted_floats() {
    plant mulss 'float f(float a, float b) { return a * b; }'
    plant cvtsi2sd 'double f(int a) { return a; }'
    plant comisd 'int f(double a, double b) { return a < b; }'
    plant fmul 'long double f(long double a, long double b) { return a * b; }'
    plant vaddps 'typedef float V __attribute__((vector_size(32)));
        V f(V a, V b) { return a + b; }' -mavx2
    plant vfmadd 'float f(float a, float b, float c) { return __builtin_fmaf(a, b, c); }' -mfma
    plant vcvtph2ps '__asm__("vcvtph2ps %xmm0, %ymm0");'
    plant pfadd '__asm__("pfadd %mm0, %mm1");'
    plant sqrtps '__asm__(".byte 0x2e; sqrtps (%rax), %xmm0");'
}

opcode_audit_refuses_what_it_cannot_read() {
    if sh tests/rules/opcodes.sh Makefile; then
        fail "the audit passed a text file"
    fi
}

# Prints what makes the program other than static and self-contained.
outside_needs() {
    readelf --wide --program-headers "$1" | grep -E 'INTERP|DYNAMIC|TLS|RWE' || true
    nm "$1" | grep -E ' [Uw] |__libc_|__(u?(div|mod)ti3|popcount)' || true
}

engine_is_static_with_no_libc() {
    expect_contains "$(readelf --file-header "$ENGINE")" "EXEC (Executable file)"
    expect_equal "$(outside_needs "$ENGINE")" ""
}

static_check_refuses_an_ordinary_program() {
    echo 'int main(void) { return 0; }' | "$CC" -xc - -o "$TEMP/ordinary"
    expect_contains "$(outside_needs "$TEMP/ordinary")" INTERP
    expect_contains "$(outside_needs "$TEMP/ordinary")" __libc_start_main
}

aarch64_engine_keeps_the_rules() {
    need_aarch64 "$1"
    only_allowed_opcodes "$BUILD/$1/engine"
    expect_equal "$(outside_needs "$BUILD/$1/engine")" ""
    alignments=$(readelf --wide --program-headers "$BUILD/$1/engine" | awk '/LOAD/ { print $NF }')
    expect_equal "$(echo "$alignments" | sort -u)" 0x10000 # loads at every page size
}

aarch64_audit_refuses_planted_floats() {
    CC=aarch64-linux-gnu-gcc
    need_tool $CC
    plant fmul 'float f(float a, float b) { return a * b; }'
    plant scvtf 'double f(int a) { return a; }'
    plant fcvtzs 'int f(double a) { return a; }'
    plant fcmp 'int f(double a, double b) { return a < b; }'
    plant fmla '__asm__("fmla v0.4s, v1.4s, v2.4s");'
    plant bfdot '__asm__("bfdot v0.4s, v1.8h, v2.8h");' -march=armv8.6-a
}

run_test aarch64_engine_from_gcc_keeps_the_rules aarch64_engine_keeps_the_rules aarch64
run_test aarch64_engine_from_clang_keeps_the_rules aarch64_engine_keeps_the_rules aarch64-clang
run_tests aarch64_audit_refuses_planted_floats
run_test engine_uses_only_allowed_opcodes only_allowed_opcodes "$ENGINE"
run_tests other_compiler_uses_only_allowed_opcodes opcode_audit_refuses_planted_floats \
    opcode_audit_refuses_what_it_cannot_read engine_is_static_with_no_libc \
    static_check_refuses_an_ordinary_program
