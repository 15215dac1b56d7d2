#!/bin/sh
# The platform's calls for devices, on a regular file.
. tests/lib.sh

file_is_mapped_and_controlled() {
    printf 'abcdefg' > "$TEMP/device"
    expect_equal "$("$TOOLS/device_probe" "$TEMP/device")" "reserve: ok
reserve again: cannot reserve addresses for the device: those from 0x240000000 are in use
map: ok
at 240000000
control: ok
bad control: cannot control $TEMP/device: it does not know that request
reserve after: ok"
    expect_equal "$(cat "$TEMP/device")" 7000efg
}

absence_is_told_from_other_failures() {
    expect_contains "$("$TOOLS/device_probe" "$TEMP/none")" "absent: cannot open $TEMP/none: no such"
    expect_contains "$("$TOOLS/device_probe" "$TEMP")" "not opened: cannot open $TEMP: it is a dir"
}

run_tests file_is_mapped_and_controlled absence_is_told_from_other_failures
