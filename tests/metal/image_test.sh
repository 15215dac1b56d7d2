#!/bin/sh
# What the bare-metal image may contain.
. tests/lib.sh

image=$ENGINE-metal

need_image() {
    need_tool nasm
    [ "$(uname -m)" = x86_64 ] || skip_unavailable "the image is for x86-64"
}

image_uses_only_allowed_opcodes() {
    need_image
    sh tests/rules/opcodes.sh "$image" || fail "$image has instructions outside the allowed ones"
}

# Each section is read in its own mode: a wrong one would take these bytes as part of the mov.
audit_reads_every_mode_of_the_image() {
    need_image
    cat > "$TEMP/planted.asm" << 'END'
section .boot16 exec
bits 16
    mov ax, 0
    fsqrt
section .boot32 exec
bits 32
    mov eax, [0]
    fsin
    times 4 nop
section .text
bits 64
    hlt
    mulss xmm0, xmm1
END
    nasm -f elf64 "$TEMP/planted.asm" -o "$TEMP/planted.o"
    found=$(sh tests/rules/opcodes.sh "$TEMP/planted.o" | awk '{ print $NF }' | xargs)
    expect_equal "$found" "fsqrt fsin mulss"
}

privileged_instructions_stay_out_of_other_programs() {
    need_image
    echo '__asm__("cli");' | "$CC" -xc -c - -o "$TEMP/planted.o"
    expect_contains "$(sh tests/rules/opcodes.sh "$TEMP/planted.o")" cli
}

image_is_whole_and_makes_no_system_call() {
    need_image
    expect_equal "$(readelf --wide --program-headers "$image" | grep -E 'INTERP|DYNAMIC|TLS|RWE')" ""
    expect_equal "$(nm "$image" | grep -E ' [Uw] |linux_')" ""
    expect_equal "$(objdump --disassemble --section=.text "$image" | grep -cw syscall)" 0
}

# OVMF keeps memory for itself from 8 MiB on.
image_ends_below_the_firmware() {
    need_image
    end=$(nm "$image" | sed -n 's/ . image_end$//p')
    [ $((0x$end)) -le $((8 << 20)) ] || fail "the image ends at 0x$end"
}

only_the_image_needs_nasm() {
    plan=$(make --dry-run BUILD="$TEMP/build")
    case $plan in *nasm*) fail "plain make runs NASM" ;; esac
    expect_refusal "needs no-such-nasm" make metal NASM=no-such-nasm BUILD="$TEMP/build"
}

run_tests image_uses_only_allowed_opcodes audit_reads_every_mode_of_the_image \
    privileged_instructions_stay_out_of_other_programs image_is_whole_and_makes_no_system_call \
    image_ends_below_the_firmware only_the_image_needs_nasm
