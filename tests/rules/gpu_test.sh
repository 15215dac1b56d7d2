#!/bin/sh
# What the GPU kernels may contain. The build and the audit are each shown faults that they must find.
. tests/lib.sh

gpu_build=${GPU_BUILD:-$BUILD/nvidia}
unset GPU_BUILD
PTXAS=${PTXAS:-$(command -v ptxas || echo /usr/local/cuda/bin/ptxas)}

# build_planted DECLARATIONS BODY: builds a tree whose one kernel has `p.out` and `p.n`.
build_planted() {
    if [ ! -d "$TEMP/tree" ]; then
        mkdir "$TEMP/tree"
        tar -cf - Makefile tests/lint.mk rt/base.h kernels/nvidia/*.mk kernels/nvidia/*.awk \
            kernels/nvidia/device/warp.h | tar -C "$TEMP/tree" -xf -
    fi
    rm -rf "$TEMP/tree/build"
    printf '%s\n' '#include "kernels/nvidia/device/warp.h"' "$1" \
        'typedef struct { GLOBAL uint32_t *out; uint32_t n; } P;' "void k_planted(P p) { $2 }" \
        > "$TEMP/tree/kernels/nvidia/device/planted.c"
    make -s -C "$TEMP/tree" gpu-kernels BUILD=build PTXAS="$PTXAS" > "$TEMP/said" 2>&1
}

# build_refuses PART DECLARATIONS BODY
build_refuses() {
    ! build_planted "$2" "$3" || fail "the build passed: $2 $3"
    expect_contains "$(cat "$TEMP/said")" "$1"
}

build_reads_what_a_kernel_uses() {
    need_gpu_kernels
    build_planted 'SHARED uint32_t s[32];' 's[p.n] = 1; block_barrier(); *p.out = s[0];'
    "$PTXAS" -arch=sm_90 -v "$TEMP/tree/build/nvidia/planted.ptx" -o "$TEMP/cubin" 2> "$TEMP/used"
    registers=$(sed -n 's/.*Used \([0-9]*\) registers.*/\1/p' "$TEMP/used")
    expect_equal "$(tail -n 1 "$TEMP/said" | xargs)" "k_planted $registers 1 $((1024 + 128)) 16"
}

build_refuses_planted_sources() {
    need_gpu_kernels
    build_refuses "k_planted has a division" '' '*p.out /= p.n;'
    build_refuses "k_planted has a division" '' '*p.out %= p.n;'
    build_refuses "k_planted has floating point" '' '*(GLOBAL float *)p.out *= 3;'
    build_refuses "static data" 'static const uint32_t t[] = { 3, 1, 4, 1, 5 };' '*p.out = t[p.n];'
    build_refuses "k_planted has a call" 'uint32_t f(void);' '*p.out = p.n + f();'
    build_refuses "k_planted has a stack" '' \
        'uint32_t a[64]; for (int i = 0; i < 64; i++) a[p.out[i]] = p.n; *p.out = a[p.n];'
    build_refuses "k_planted reads 0x2c of constant bank 0" '' \
        '__asm__("mov.u32 %0, %%dynamic_smem_size;" : "=r"(p.n)); *p.out = p.n;'
}

# assemble DECLARATIONS BODY [OPTION]: writes planted.{ptx,cubin,code}, without the build's checks.
# The body has an address in %a and a number in %n, and leaves its result in %r.
assemble() {
    printf '%s\n' '.version 7.1' '.target sm_86' '.address_size 64' "$1" \
        '.visible .entry k_planted(' '.param .align 8 .b8 p[16]) { .reg .b64 %a, %b;' \
        '.reg .b32 %n, %r, %v<40>; .reg .pred %p; ld.param.u64 %a, [p]; ld.param.u32 %n, [p+8];' \
        "$2" 'st.global.u32 [%a], %r; ret; }' > "$TEMP/planted.ptx"
    "$PTXAS" -arch=sm_90 ${3:+"$3"} "$TEMP/planted.ptx" -o "$TEMP/planted.cubin"
    objcopy -I elf64-little -O binary -j .text.k_planted "$TEMP/planted.cubin" "$TEMP/planted.code"
}

# unpacking_refuses PART DECLARATIONS BODY [OPTION]
unpacking_refuses() {
    part=$1
    shift
    assemble "$@"
    if od -A n -v -t u4 "$TEMP/planted.cubin" | awk -f kernels/nvidia/unpack_cubin.awk \
        > /dev/null 2> "$TEMP/said"; then
        fail "unpacking passed: $*"
    fi
    expect_contains "$(cat "$TEMP/said")" "$part"
}

# ptxas adds some of these by itself, to PTX that looks harmless.
build_refuses_planted_cubins() {
    need_gpu_kernels
    unpacking_refuses "needs relocation" '.global .u32 g;' 'ld.global.u32 %r, [g];'
    expect_contains "$(cat "$TEMP/said")" ".nv.global: data"
    expect_contains "$(cat "$TEMP/said")" "reads a constant bank other than 0"
    unpacking_refuses ".nv.constant3: a constant bank" '.const .u32 c = 5;' 'ld.const.u32 %r, [c];'
    unpacking_refuses "k_planted has a call" '' 'cvt.u64.u32 %b, %n; div.u64 %b, %a, %b; cvt.u32.u64 %r, %b;'
    loads='' stores=''
    for v in $(seq 0 39); do
        loads="$loads ld.volatile.global.u32 %v$v, [%a];"
        stores="st.volatile.global.u32 [%a], %v$v; $stores"
    done
    unpacking_refuses "registers were spilled" '' "$loads $stores" --maxrregcount=24
}

# Prints what the audit finds in an engine whose longest kernel begins with planted.code.
audit_planted_engine() {
    cp "$ENGINE" "$TEMP/engine"
    address=$(nm --size-sort --print-size "$ENGINE" | awk '/ gpu_code_/ { at = $1 } END { print at }')
    dd if="$TEMP/planted.code" of="$TEMP/engine" oflag=seek_bytes seek=$((0x$address - 0x400000)) \
        conv=notrunc status=none
    sh tests/rules/gpu_opcodes.sh "$TEMP/engine"
}

# audit_refuses MNEMONIC OPERANDS
audit_refuses() {
    assemble '' "$1 $2;"
    ! sh tests/rules/gpu_opcodes.sh "$TEMP/planted.ptx" > "$TEMP/found" || fail "the audit passed $1"
    expect_equal "$(xargs < "$TEMP/found")" "k_planted $1"
    cat "$TEMP/planted.code" >> "$TEMP/all.code"
}

gpu_audit_refuses_planted_floats_and_division() {
    need_gpu_kernels
    need_tool nvdisasm
    audit_refuses mul.f32 '%r, %n, %n'
    audit_refuses div.u32 '%r, 1000, %n'
    audit_refuses fma.rn.f16x2 '%r, %n, %n, %n'
    audit_refuses atom.global.add.f32 '%r, [%a], %n'
    mv "$TEMP/all.code" "$TEMP/planted.code"
    ! audit_planted_engine > "$TEMP/found" || fail "the audit passed the engine"
    for opcode in FMUL I2F MUFU.RCP F2I HFMA2 ATOMG.E.ADD.F32; do
        expect_contains "$(cat "$TEMP/found")" "$opcode"
    done
    ! sh tests/rules/gpu_opcodes.sh "$TOOLS/runtime_probe" || fail "the audit passed a program with no kernels"
}

# Prints each instruction with its two words, which for a move have the constant in the first 8 digits.
disassemble() {
    nvdisasm --binary SM90 --print-instruction-encoding "$1" | grep '/\* 0x' | paste - - | tr -s ' \t' ' '
}

half_moves_pass_the_audit_and_can_be_rewritten() {
    need_gpu_kernels
    need_tool nvdisasm
    body=
    for v in $(seq 1 24); do
        body="$body st.global.u32 [%a+$((8 * v))], $((0x3c003c01 * v % 0x100000000));"
    done
    assemble '' "$body mov.u32 %r, 1;"
    disassemble "$TEMP/planted.code" > "$TEMP/before"
    moves=$(grep -c HFMA2 "$TEMP/before") || skip_unavailable "this ptxas loads no constant by HFMA2"
    audit_planted_engine

    "$TOOLS/rewrite_half_moves" "$TEMP/planted.code" > "$TEMP/rewritten.code" 2> "$TEMP/count"
    expect_equal "$(cat "$TEMP/count")" "$moves"
    disassemble "$TEMP/rewritten.code" | paste -d '\n' "$TEMP/before" - |
        while read -r before && read -r after; do
            [ "$before" = "$after" ] && continue
            register=$(echo "$before" | sed -n 's/.* HFMA2.MMA \(R[0-9]*\),.*/\1/p')
            constant=$(echo "$before" | sed 's|.*; /\* \(0x........\).*|\1|')
            operand=$(echo "$after" | sed -n "s/.* IMAD.MOV.U32 $register, RZ, RZ, \(.*\) ;.*/\1/p")
            expect_equal $((${operand:-0} & 0xffffffff)) $((constant))
            echo changed
        done > "$TEMP/changed"
    expect_equal "$(grep -c changed "$TEMP/changed")" "$moves"

    assemble '' 'fma.rn.f16x2 %r, %n, %n, %n;'
    "$TOOLS/rewrite_half_moves" "$TEMP/planted.code" | cmp - "$TEMP/planted.code"
}

gpu_kernels_use_only_allowed_opcodes() {
    need_gpu_kernels
    need_tool nvdisasm
    expect_equal "$(nm "$ENGINE" | sed -n 's/.* gpu_code_//p' | sort | xargs)" \
        "$("$ENGINE" --version | sed -n 's/^GPU kernels[^:]*: //p' | xargs -n 1 | sort | xargs)"
    sh tests/rules/gpu_opcodes.sh "$ENGINE"
    sh tests/rules/gpu_opcodes.sh "$gpu_build/programs.ptx"
}

# says_without PART SETTING...: the file that holds the kernels compiles, and has that message.
says_without() {
    part=$1
    shift
    make -s CC="$CC" BUILD="$TEMP/build" "$@" "$TEMP/build/obj/kernels/nvidia/image.o"
    grep -q "no GPU kernels: this engine was built without $part" "$TEMP/build/obj/kernels/nvidia/image.o"
    [ ! -e "$TEMP/build/nvidia" ] || fail "kernels were compiled with $*"
}

without_the_tools_only_dist_fails() {
    need_gpu_kernels
    says_without "NVIDIA's ptxas" PTXAS=no-such-tool
    says_without "Clang 14" GPU_CC=false
    says_without "Clang 14 or later, and without NVIDIA's ptxas" GPU_CC=no-such-tool PTXAS=
    need_aarch64 aarch64
    expect_refusal "make dist needs ptxas" make dist BUILD="$TEMP/build" PTXAS=no-such-tool
    expect_refusal "make dist needs Clang" make dist BUILD="$TEMP/build" GPU_CC=no-such-tool
}

run_tests gpu_kernels_use_only_allowed_opcodes gpu_audit_refuses_planted_floats_and_division \
    half_moves_pass_the_audit_and_can_be_rewritten build_reads_what_a_kernel_uses \
    build_refuses_planted_sources build_refuses_planted_cubins without_the_tools_only_dist_fails
