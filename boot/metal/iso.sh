#!/bin/sh
# iso.sh OUT.iso IMAGE COMMAND_LINE [FILE...]: a GRUB image that boots under BIOS and UEFI, from a
# CD or a USB stick. Each file becomes a boot module.
set -eu

refuse() {
    echo "make iso: $1" >&2
    exit 1
}

out=$1 image=$2 line=$3
shift 3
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

words=$(printf '%s' "$line" | xargs sh -c 'for word; do printf "%s\n" "$word"; done' sh) ||
    refuse "the command has a quote that is not closed"

{
    echo 'serial --unit=0 --speed=115200'
    echo 'echo "engine: the console is the first serial port, at 115200 baud"'
    echo 'terminal_output --append serial'
    printf 'multiboot2 /boot/engine-metal'
    printf '%s\n' "$words" | while IFS= read -r word; do quoted "$word"; done
    echo
    number=0
    for file; do
        [ -f "$file" ] || refuse "$file is not a file"
        # Multiboot has 32-bit addresses, and devices take the top of those.
        [ "$(wc -c < "$file")" -lt $((3 << 30)) ] ||
            refuse "$file is too large for a boot module; put it on a virtio disk"
        number=$((number + 1))
        cp "$file" "$tree/files/$number"
        echo "if ! module2 --nounzip /files/$number$(quoted "${file##*/}"); then"
        echo "    echo$(quoted "engine: GRUB cannot load ${file##*/}")"
        echo '    halt'
        echo 'fi'
    done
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
