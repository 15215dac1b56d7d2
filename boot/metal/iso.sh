#!/bin/sh
# iso.sh OUT.iso IMAGE [FILE...] -- WORD...: a GRUB image that boots under BIOS and UEFI, from a
# CD or a USB stick. Each file becomes a boot module, and the words the command line.
set -eu

refuse() {
    echo "make iso: $1" >&2
    exit 1
}

out=$1 image=$2
shift 2
for tool in grub-mkrescue xorriso mformat; do
    command -v $tool > /dev/null || refuse "$tool is not installed"
done

tree=$(mktemp -d)
trap 'rm -rf "$tree" "$tree.log"' EXIT
mkdir -p "$tree/boot/grub" "$tree/files"
cp "$image" "$tree/boot/engine-metal"

# One word for GRUB's script, which has a shell's quoting.
quoted() {
    printf " '%s'" "$(printf '%s' "$1" | sed "s/'/'\\\\''/g")"
}

modules='' number=0
while [ "$1" != -- ]; do
    [ -f "$1" ] || refuse "$1 is not a file"
    # Multiboot has 32-bit addresses, and devices take the top of those.
    [ "$(wc -c < "$1")" -lt $((3 << 30)) ] ||
        refuse "$1 is too large for a boot module; put it on a virtio disk"
    number=$((number + 1))
    cp "$1" "$tree/files/$number"
    modules="$modules
if module2 --nounzip /files/$number$(quoted "${1##*/}"); then true; else
    echo$(quoted "engine: GRUB cannot load ${1##*/}")
    halt
fi"
    shift
done
shift

words=
for word; do
    case $word in
    '' | *[[:cntrl:]]*) refuse "GRUB cannot pass on an empty word, a tab or a line break" ;;
    esac
    words=$words$(quoted "$word")
done

{
    echo 'serial --unit=0 --speed=115200'
    echo 'echo "engine: the console is the first serial port, at 115200 baud"'
    echo 'terminal_output serial'
    printf '%s\n' "multiboot2 /boot/engine-metal$words$modules"
    echo boot
} > "$tree/boot/grub/grub.cfg"

grub-mkrescue --fonts= --locales= --themes= -o "$out" "$tree" 2> "$tree.log" ||
    refuse "grub-mkrescue failed: $(tail -n 1 "$tree.log")"
contents=$(xorriso -indev "$out" -report_el_torito plain 2> /dev/null)
for firmware in BIOS UEFI; do
    case $contents in
    *" $firmware "*) ;;
    *) echo "warning: $out will not boot under $firmware: GRUB's files for it are missing" >&2 ;;
    esac
done
echo "wrote $out"
