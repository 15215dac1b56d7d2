"""Modules, disks and tar archives, as the probe lists them. Others' programs write the archives."""

import hashlib
import io
import random
import tarfile

import lib
from metal.machine import PROBE, as_pvh, boot, disk

FILES = {
    "empty": b"",
    "a b/Grüße.txt": b"hello",
    "a b.txt": random.Random(1).randbytes(512),
    "deep/" * 30 + "file": random.Random(2).randbytes(1_200_001),
}
LONG = {"n" * 200: b"a name that ustar cannot hold"}


def listed(files):
    return sorted(
        f"./{name} {len(data)} {hashlib.sha256(data[-(1 << 20) :]).hexdigest()}"
        for name, data in files.items()
    )


def probe(line="list .", **options):
    return boot(line, **{"image": PROBE, "memory": 64, **options})


def expect_files(expected, line="list .", **options):
    status, lines = probe(line, **options)
    assert (status, sorted(lines)) == (0, listed(expected)), lines


def expect_refusal(cause, line="list .", **options):
    status, lines = probe(line, **options)
    assert status == 1 and len(lines) == 1 and cause in lines[0], lines


def write(name, data):
    (lib.TEMP / name).write_bytes(data)
    return lib.TEMP / name


def archive(files, form=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return write("files.tar", out.getvalue())


@lib.test
def metal_modules_are_files():
    files = {"one": b"1", "two.txt": b"22" * 4000}
    paths = [write(name, data) for name, data in files.items()]
    expect_files({**files, "renamed": b"1"}, files=[*paths, f"{paths[0]} renamed"])
    expect_files({"initrd.gguf": b"GGUF!"}, files=[write("x", b"GGUF!")], image=as_pvh(PROBE))
    expect_refusal("two files are named one", files=[paths[0], paths[0]])
    expect_refusal("three: no module or disk has such a file", "list three", files=paths)


@lib.test
def metal_reads_every_tar_format():
    expect_files(FILES, files=[archive(FILES, tarfile.USTAR_FORMAT)])
    expect_files(FILES | LONG, files=[archive(FILES | LONG)], image=as_pvh(PROBE))
    for name, data in (FILES | LONG).items():
        (lib.TEMP / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        write(f"tree/{name}", data)
    lib.run(lib.need_tool("tar"), "-cf", lib.TEMP / "own.tar", "-C", lib.TEMP / "tree", ".")
    expect_files(FILES | LONG, extra=disk(lib.TEMP / "own.tar"))


def disk_is_read(board, device, *more):
    expect_files(FILES, board=board, extra=[*more, *disk(archive(FILES), device)], cpus=2)


MODERN = "-global", "virtio-mmio.force-legacy=false"
LARGE_SECTORS = "virtio-blk-pci,logical_block_size=2048,physical_block_size=4096"
BRIDGE = "-device", "pcie-root-port,id=bridge"
for name, machine in {
    "behind_a_bridge": ("q35", "virtio-blk-pci,bus=bridge", *BRIDGE),
    "with_large_sectors": ("pc", LARGE_SECTORS),
    "on_legacy_mmio": ("microvm", "virtio-blk-device"),
    "on_modern_mmio": ("microvm", "virtio-blk-device", *MODERN),
}.items():
    lib.run_test(f"metal_reads_a_disk_{name}", disk_is_read, *machine)


@lib.test
def metal_finds_mmio_devices_on_the_command_line():
    """Without ACPI, QEMU names them there as Firecracker does."""
    extra = disk(archive(FILES), "virtio-blk-device")
    expect_files(
        FILES, "pci=off list .", board="microvm,acpi=off", extra=extra, image=as_pvh(PROBE)
    )


@lib.test
def metal_reads_a_file_of_any_size():
    """Over the 8 GiB of a tar header's octal field. The archive is sparse on the host."""
    size, tail = (9 << 30) + 3, random.Random(3).randbytes(1 << 20)
    member = tarfile.TarInfo("huge")
    member.size = size
    for form in tarfile.GNU_FORMAT, tarfile.PAX_FORMAT:
        with (lib.TEMP / "huge.tar").open("wb") as out:
            out.write(member.tobuf(form))
            out.seek(size - len(tail), io.SEEK_CUR)
            out.write(tail + bytes(2048))
        ending = probe(extra=disk(lib.TEMP / "huge.tar"))
        assert ending == (0, [f"./huge {size} {hashlib.sha256(tail).hexdigest()}"]), ending


@lib.test
def metal_plain_disks_are_named_on_the_command_line():
    files = {"a.gguf": b"GGUF" + bytes(1001), "b:c": b"second"}
    first, second = disk(write("first", files["a.gguf"])), disk(write("second", files["b:c"]))
    expect_files(files, "disk=a.gguf:1005 list . disk=b:c:6", extra=first + second)
    expect_refusal("disk 1: it holds a model; give", extra=first)
    expect_refusal("disk 1: it has 1024 bytes, too few", "disk=a:1025 list .", extra=first)
    expect_refusal("disk= needs NAME:BYTES", "disk=a list .", extra=first)
    expect_refusal("no virtio disk for disk=a:1", "disk=a:1 list .")
    assert "warning: disk 1 is not used" in probe(extra=second).text


@lib.test
def metal_damaged_archives_are_refused():
    whole = archive(FILES, tarfile.GNU_FORMAT).read_bytes()
    expect_refusal("cut short inside deep/", extra=disk(write("cut", whole[:100_000])))
    expect_refusal("header at byte 512 is damaged", files=[write("bad", whole[:600] + whole[599:])])
    link = tarfile.TarInfo("link")
    link.type = tarfile.SYMTYPE
    expect_refusal("link is not a regular file", files=[write("link", link.tobuf() + bytes(1024))])


@lib.test
def metal_unusable_disks_are_refused():
    path = archive(FILES)
    expect_refusal("only the legacy", extra=disk(path, "virtio-blk-pci,disable-modern=on"))
    expect_refusal("no MSI-X", extra=disk(path, "virtio-blk-pci,vectors=0"))
    rules = write("rules", b'[inject-error]\nevent = "read_aio"\nerrno = "5"\nsector = "2000"\n')
    drive = f"if=virtio,format=raw,readonly=on,rerror=report,file=blkdebug:{rules}:{path}"
    expect_refusal("the disk reports an error", "list deep", extra=["-drive", drive])
