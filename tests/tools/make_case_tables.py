"""Prints tok/template/case_tables.c from this Python's own case mappings.

The tables are frozen at Unicode 14.0, which is Python 3.11's. Run clang-format on the output.
"""

import sys
import unicodedata


def ranges(mapping: dict[int, str]) -> list[list[int]]:
    """Groups one-to-one mappings into rows of first, last, stride and delta."""
    rows: list[list[int]] = []
    for code, to in mapping.items():
        if len(to) > 1:
            continue
        delta = ord(to) - code
        if rows:
            first, last, stride, row_delta = rows[-1]
            gap = code - last
            if delta == row_delta and (gap == stride or (first == last and gap == 2)):
                rows[-1] = [first, code, gap, delta]
                continue
        rows.append([code, code, 1, delta])
    return rows


def print_map(name: str, mapping: dict[int, str]) -> None:
    print(f"\nstatic const CaseRange {name}_ranges[] = {{")
    for first, last, stride, delta in ranges(mapping):
        print(f"{{ 0x{first:X}, 0x{last:X}, {stride}, {delta} }},")
    print(f"}};\n\nstatic const CaseExpansion {name}_expansions[] = {{")
    for code, to in mapping.items():
        if len(to) > 1:
            codes = ", ".join(f"0x{ord(c):X}" for c in to)
            print(f"{{ 0x{code:X}, {{ {codes} }} }},")
    lists = f"{name}_ranges, COUNT_OF({name}_ranges), "
    lists += f"{name}_expansions, COUNT_OF({name}_expansions)"
    print(f"}};\n\nconst CaseMap letters_{name} = {{ {lists} }};")


def main() -> None:
    letters = [chr(code) for code in range(sys.maxunicode + 1)]
    version = unicodedata.unidata_version
    print(f"/* Unicode {version} case mappings, written by tests/tools/make_case_tables.py. */")
    print('#include "tok/template/letters.h"')
    print_map("lower", {ord(c): c.lower() for c in letters if c.lower() != c})
    print_map("upper", {ord(c): c.upper() for c in letters if c.upper() != c})
    print_map("title", {ord(c): c.title() for c in letters if c.title() != c.upper()})


if __name__ == "__main__":
    main()
