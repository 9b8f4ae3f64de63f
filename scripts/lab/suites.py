# SPDX-License-Identifier: GPL-2.0
"""Which tests run on which guests. The guests of a row are booted once."""

from typing import NamedTuple


class Suite(NamedTuple):
    guests: str     # flavours of a and b (see image.py), or of a alone
    tests: str      # selftests, less their ".sh"; or "kunit"


# Tests of what crosses the cable, and of what stays within node a.
# "stream" is first because it wants connections that are not yet up.
WIRE = "stream ping tos congestion cable"
LOCAL = "local cpython"

SUITES = (
    Suite("checking", "kunit"),
    Suite("ours,ours", f"checker {WIRE} qperf {LOCAL} modules"),
    Suite("ours,stock-6.12", f"{WIRE} qperf"),
    Suite("ours,stock-6.1", WIRE),
    Suite("checking,checking", f"{WIRE} qperf {LOCAL}"),
)

# make test-full adds these.
FULL_SUITES = (
    Suite("checking,stock-6.12", WIRE),
    Suite("checking,stock-6.1", WIRE),
)
