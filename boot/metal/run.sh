#!/bin/sh
# run.sh IMAGE MODEL [FLAG...]: boots the image in QEMU, and serves the model on a loopback port.
# PORT, CPUS, MEMORY (in MiB) and ACCEL may be set. The machine can reach no network.
set -eu

image=$1 model=$2
shift 2
qemu='qemu-system-x86_64'
command -v $qemu > /dev/null || { echo "make run-metal: $qemu is not installed" >&2 && exit 1; }
[ -f "$model" ] || { echo "make run-metal: $model is not a file" >&2 && exit 1; }

quoted() {
    printf '"%s"' "$(printf '%s' "$1" | sed 's/[\\"]/\\&/g')"
}

size=$(wc -c < "$model")
port=${PORT:-11434}
name=${model##*/}
line="disk=$(quoted "$name:$size") loopback=10.0.2.2 serve -m $(quoted "./$name") --port $port"
for flag; do
    line="$line $(quoted "$flag")"
done
# QEMU's options are split at commas.
path=$(printf '%s' "$model" | sed 's/,/,,/g')
if [ -r /dev/kvm ] && [ -w /dev/kvm ]; then fastest=kvm; else fastest=tcg; fi

echo "serving on http://127.0.0.1:$port once the model has loaded; Ctrl-C stops it" >&2
status=0
$qemu -accel "${ACCEL:-$fastest}" -cpu max -smp "${CPUS:-$(nproc)}" \
    -m "${MEMORY:-$((size * 3 / 2 / 1048576 + 2048))}" -nodefaults -display none -no-reboot \
    -chardev stdio,id=console,signal=off -serial chardev:console \
    -device isa-debug-exit,iobase=0xf4 \
    -drive "file.driver=file,file.filename=$path,format=raw,readonly=on,if=virtio" \
    -netdev "user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:$port-:$port" \
    -device virtio-net-pci,netdev=net,romfile= -kernel "$image" -append "$line" ||
    status=$?
# The engine's status arrives as 2 * status + 1, and QEMU's own failure as 1.
exit $((status > 1 ? status / 2 : status))
