"""Prints 100 IDs from the node at the given address, and fails unless the engine issues from a store of its own."""

import sys

import fahao

own = fahao.open("sqlite://library.db").ensure("own", kind="sequence", start=1000)
assert own.next() == 1000

print(*fahao.connect(sys.argv[1]).generator("default").take(100), sep="\n")
