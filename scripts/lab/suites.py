# SPDX-License-Identifier: GPL-2.0
"""Which tests run on which guests. The guests of a row are booted once."""

from typing import NamedTuple


class Suite(NamedTuple):
    guests: str     # flavours of a and b (see image.py), or of a alone
    tests: str      # selftests, less their ".sh"; or "kunit"


# Tests of what crosses the cable, and of what stays within node a.
WIRE = "ping stream tos congestion cable qperf"
LOCAL = "local cpython"

SUITES = (
    Suite("checking", "kunit"),
    Suite("ours,ours", f"{WIRE} {LOCAL} modules"),
    Suite("ours,stock-6.12", WIRE),
    Suite("ours,stock-6.1", "ping stream tos congestion cable"),
    Suite("checking,checking", f"{WIRE} {LOCAL}"),
)

# make test-full adds these.
FULL_SUITES = (
    Suite("checking,stock-6.12", WIRE),
    Suite("checking,stock-6.1", WIRE),
)
