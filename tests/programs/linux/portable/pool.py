#!/usr/bin/env python3
"""A pool of threads that use extension modules, which need libraries of their own."""

import hashlib
import json
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor


def digest(number):
    packed = zlib.compress(bytes([number]) * 10_000)
    return hashlib.sha256(zlib.decompress(packed)).hexdigest()[:8]


with ThreadPoolExecutor(4) as pool:
    digests = list(pool.map(digest, range(8)))
(least,) = sqlite3.connect(":memory:").execute("select min(?, ?)", digests[:2]).fetchone()
print(json.dumps({"digests": digests, "least": least}), "π")
