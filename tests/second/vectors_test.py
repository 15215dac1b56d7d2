"""The committed vectors are what the second implementation computes."""

import make_vectors

import lib


@lib.test
def vectors_are_those_of_the_second_implementation():
    committed = {path.name: path.read_text() for path in make_vectors.FOLDER.iterdir()}
    computed = make_vectors.files()
    differing = sorted({name for name, _ in committed.items() ^ computed.items()})
    assert not differing, f"{differing} differ from what tests/second/make_vectors.py writes"
