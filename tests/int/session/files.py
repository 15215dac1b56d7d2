"""A reader and writer of session files, from docs/sessions.md alone."""

import hashlib
import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MARK = b"\x89session\r\n\x1a\n"


@dataclass
class SessionFile:
    version: int
    records: list[tuple[bytes, bytes]]

    @staticmethod
    def read(path: Path) -> "SessionFile":
        data = path.read_bytes()
        assert data.startswith(MARK)
        file, at = SessionFile(*struct.unpack_from("<I", data, len(MARK)), []), len(MARK) + 4
        while at < len(data):
            tag, length = struct.unpack_from("<4sQ", data, at)
            end = at + 12 + length
            assert data[end : end + 32] == hashlib.sha256(data[:end]).digest()
            file.records.append((tag, data[at + 12 : end]))
            at = end + 32
        assert file.records[0][0] == b"HEAD" and file.records[-1] == (b"DONE", b"")
        return file

    def write(self, path: Path) -> Path:
        data = MARK + struct.pack("<I", self.version)
        for tag, contents in self.records:
            data += struct.pack("<4sQ", tag, len(contents)) + contents
            data += hashlib.sha256(data).digest()
        path.write_bytes(data)
        return path

    def tagged(self, wanted: bytes) -> list[bytes]:
        return [contents for tag, contents in self.records if tag == wanted]

    def json(self, tag: bytes) -> Any:
        (contents,) = self.tagged(tag)
        return json.loads(contents)

    def pages(self) -> list[tuple[int, list[int], bytes]]:
        """Each one's parent, tokens and rows."""
        return [
            (parent, list(struct.unpack_from(f"<{count}i", page, 8)), page[8 + 4 * count :])
            for page in self.tagged(b"PAGE")
            for parent, count in [struct.unpack_from("<II", page)]
        ]

    def tokens(self) -> list[int]:
        return [token for _, tokens, _ in self.pages() for token in tokens]
