"""Prints IDs until standard input ends, for the test of all languages together. Arguments: NODES NAME."""

import select
import sys

import fahao

generator = fahao.connect(sys.argv[1]).generator(sys.argv[2])
while not select.select([sys.stdin], [], [], 0.001)[0]:
    print(generator.next(), flush=True)
