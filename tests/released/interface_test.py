"""Whatever interface.txt lists is still there, and it lists all that is there."""

import fnmatch
import os
import re
from pathlib import Path

import lib
from boot.commands import temp_file
from released import interface
from released.probes import PROBES

LISTED = interface.read(Path("tests/released/interface.txt"))
PRESENT = interface.present(lib.ENGINE)


@lib.test
def nothing_listed_is_gone_or_of_another_type():
    gone = interface.lacking(LISTED, PRESENT)
    assert not gone, gone


@lib.test
def everything_new_is_listed():
    new = interface.lacking(PRESENT, LISTED)
    additions = Path(os.environ["BUILD"], "interface-additions.txt")
    additions.write_text(interface.paragraphs(new))
    assert not new, f"append {additions} to tests/released/interface.txt: {new}"


@lib.test
def every_route_in_the_source_has_a_probe():
    source = "".join(path.read_text() for path in Path("net/api").glob("*routes.c"))
    patterns = re.findall(r'^ +\{ "(/[^"]*)",', source, re.MULTILINE)
    probed = [path.partition("?")[0] for path, _ in PROBES]
    assert "/v1/messages" in patterns
    assert [each for each in patterns if not fnmatch.filter(probed, each)] == []


@lib.test
def a_planted_change_of_each_kind_is_found():
    renamed = {
        "engine bench": "--no-warmup",
        "engine plan --json": "context_shortened:boolean",
        "POST /api/chat": "prompt_eval_count:number",
        "POST /detokenize": "200",
        "GET /metrics": "engine_preemptions_total",
    }
    data = lib.ENGINE.read_bytes()
    for word in (b"no-warmup", b"context_shortened", b"prompt_eval_count", b"/detokenize"):
        data = data.replace(word, word[:-1] + b"x")
    planted = temp_file("planted", data.replace(b"preemptions_total", b"preemptions_count"))
    planted.chmod(0o755)
    gone = interface.lacking(LISTED, interface.present(planted))
    assert all(item in gone.get(subject, ()) for subject, item in renamed.items()), gone
