# SPDX-License-Identifier: GPL-2.0
"""Test the Wireshark dissector on the host, with a capture from the guests."""

import base64
import gzip
import json
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ktap
import pcap
from checks import run_checks
from host import ENV, LAB, TOP, Arg, LabError, run
from pair import Pair, comment

SCRIPT = TOP / "tools/net/rds/rds.lua"
A4, B4, A4H = "192.0.2.1", "192.0.2.2", "192.0.2.3"
A6, A6H = "2001:db8::1", "2001:db8::3"

# The values of each field that a packet has, in the order of their bytes.
Packet = dict[str, list[str]]

# Some one packet has all of these. guest/capture.sh brings each about.
EXPECTED = {
    "a request": f"kind=request cm.src={A4} cm.dst={B4} cm.version=4.1 "
                 "cm.minor_mask=0x0003 cm.tos=1 cm.frag_size=4096 cm.marked=1",
    "a reply": f"kind=reply cm.src={B4} cm.version=4.1 cm.tos=1 cm.marked=1",
    "the first credits": "kind=reply cm.grant=16",
    "an offer of credits": "kind=map greeting.credits=1",
    "an update of credits": "kind=update control=8 recall=0",
    "a request over IPv6": f"kind=request cm.src6={A6} cm.marked=1",
    "a reply over IPv6": f"kind=reply cm.dst6={A6} cm.version=4.1",
    "a query": f"kind=query cm.src={B4} cm.origin_gid=::ffff:{A4}",
    "the answer to a query": f"kind=reject cm.refusal=5 /ip.src={A4}",
    "a typed reject": "kind=reject cm.code=-1 cm.refusal=2 "
                      "cm.min_version=3.1 cm.max_version=4.1",
    "a reject for want of a listener":
        "kind=reject /infiniband.cm.rej.reason=0x0008",
    "a greeting": "kind=map len=8192 greeting=1 greeting.heartbeat=1 "
                  "greeting.goodbye=1 greeting.privileged=1 "
                  "greeting.timeout_ms=10000",
    "a datagram": f"kind=data sport=4000 dport=4001 len=5 /ip.src={A4} "
                  f"payload={b'hello'.hex()} checksum.status=good",
    "packing": "kind=map greeting.packing=1",
    "a packed datagram": "record.step=1 dport=4002 len=6 "
                         f"payload={b'packed'.hex()}",
    "a ping": f"kind=ping sport=4000 dport=0 /ip.src={A4}",
    "a pong": f"kind=pong sport=0 dport=4000 /ip.src={B4}",
    "a reply that is not watched": "kind=pong flags.unwatched=1",
    "a congested port": f"congested_port=4000 /ip.src={B4}",
    "an offered region": f"kind=data ext.type=3 /ip.src={A4}",
    "the end of a transfer": f"kind=data ext.type=2 /ip.src={B4}",
    "an ack": f"kind=ack /ip.src={B4} checksum.status=good",
    "an offer to rest": "kind=map greeting.rest=1",
    "a rest": f"kind=rest control=2 /ip.src={A4}",
    "the answer to a rest": f"kind=rest /ip.src={B4}",
    "a frame of items": "kind=items item.type=1 item.critical=0 "
                        "item.release=0.2",
    "an offer of ports": "kind=map greeting.ports=1 greeting.replay=1",
    "an offer of pieces": "kind=map greeting.pieces=1",
    "a first piece": "kind=piece control=4 piece.offset=0",
    "a last piece": "kind=data control=5",
    "a change of congestion": f"item.type=2 congested_port=4006 /ip.src={B4}",
    "its end": f"item.type=2 free_port=4006 /ip.src={B4}",
    "a refusal": "item.type=3 item.critical=1 item.refused_port=4006",
    "a position": "item.type=5 item.next_seq=0",
    "a question about a port": "kind=ping port_query=4001",
    "the answer about a port": f"kind=pong port_state=1 /ip.src={B4}",
    "a goodbye": "kind=goodbye control=1",
    "an offer of paths": "kind=map greeting.paths=1",
    "an endpoint": f"kind=path control=6 item.type=8 offer.addr={A4} "
                   f"offer.addr6={A6H} offer.backup=1 offer.rdma=0",
    "a drain": f"kind=path offer.rdma_drained=1 /ip.src={A4}",
    "a probe of a path": "kind=path item.type=9",
    "its echo": "kind=path item.type=10 echo.stalled=0",
    "a move": "item.type=11 move.reason=drained /tcp.dstport=16385",
    "a move back": "item.type=11 move.reason=preferred move.settled=1 "
                   "/udp.dstport=4791",
    "a join": "kind=join cm.version=254.0 cm.tos=11",
    "TCP: a join": "kind=join control=7 lane=0 join.transport=0 join.tos=11",
    "mainline's reply": "kind=reply cm.tos=6 cm.version=4.1 cm.marked=0",
    "mainline's request": f"kind=request cm.src={B4} cm.tos=7 cm.version=3.1 "
                          "cm.marked=0 cm.frag_size=0",
    "a datagram to mainline": f"dport=4003 payload={b'legacy'.hex()}",
    "mainline's pong": f"kind=pong seq=1 /ip.src={B4}",
    "TCP: a request for a lane": f"kind=lane_request /ip.src={A4H}",
    "TCP: a greeting": f"kind=map lane=0 greeting=1 /ip.dst={A4H}",
    "TCP: a datagram": f"kind=data dport=4004 payload={b'stream'.hex()}",
    "TCP: a message of many segments": f"len=20000 /ipv6.src={A6H}",
    "TCP: an ack": f"kind=ack /ip.dst={A4H}",
    "TCP: a served write": "kind=write op.left=5000",
    "TCP: its datagram": "kind=data control=13",
    "TCP: a served read": "kind=operation op.type=0 op.left=5000",
    "TCP: its bytes": "kind=read_bytes len=5000",
    "TCP: a served atomic": "kind=operation op.type=2 "
                            "op.operand=0x0000000000000005",
    "TCP: its outcome": "kind=report op.outcome=1 op.value=5",
    "a device that holds all regions": "kind=report report.native=1",
    "TCP: mainline's map": f"kind=map /ip.src={B4} /ip.dst={A4} "
                           "/tcp.srcport=16385 checksum.status=none",
    "TCP: mainline's paths": f"ext.paths=8 /ip.src={B4} /ip.dst={A4}",
    "TCP: a datagram to mainline": f"dport=4005 payload={b'old'.hex()}",
}

TROUBLE = ("_ws.lua.error", "_ws.malformed", "rds.malformed",
           "rds.checksum.bad")


def _terms(text: str) -> list[tuple[str, str]]:
    """A name is below "rds." unless it begins with a slash."""
    pairs = (word.split("=") for word in text.split())
    return [(name[1:] if name[0] == "/" else f"rds.{name}", value)
            for name, value in pairs]


FIELDS = sorted({
    "frame.number", "ipv6.src", "infiniband.bth.opcode", "infiniband.bth.psn",
    "rds.item.refused_seq", "rds.item.confirmed_seq",
    "rds.join.token", "rds.offers.token",
    "rds.item.first_seq", "rds.item.last_seq",
    "rds.offset", "rds.ext.rkey", "infiniband.reth.r_key", *TROUBLE,
    *(name for text in EXPECTED.values() for name, _ in _terms(text))})


def _decode(capture: Path, *options: Arg) -> list[Packet]:
    # Another configuration could hold another copy of the dissector.
    result = subprocess.run(
        ["tshark", "-n", "-X", f"lua_script:{SCRIPT}", "-r", capture, *options,
         "-T", "json", *(word for name in FIELDS for word in ("-e", name))],
        env=ENV | {"HOME": str(capture.parent)}, capture_output=True,
        text=True)
    if result.returncode:
        raise LabError(f"tshark: {result.stderr}")
    return [each["_source"]["layers"] for each in json.loads(result.stdout)]


def _having(packets: list[Packet], text: str) -> list[Packet]:
    terms = _terms(text)
    return [packet for packet in packets
            if all(value in packet.get(name, []) for name, value in terms)]


def _values(packets: list[Packet], name: str) -> list[str]:
    return [value for packet in packets for value in packet.get(name, [])]


def _expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise LabError(f"found {str(found)[:500]}, not {str(wanted)[:500]}")


def _finds(packets: list[Packet], text: str) -> None:
    if not _having(packets, text):
        raise LabError(f"no packet has {text}")


def _is_clean(packets: list[Packet]) -> None:
    _expect([packet for packet in packets if {*TROUBLE} & {*packet}], [])


def _follows_fragments(packets: list[Packet]) -> None:
    """The pieces of rds_ping's largest ping join up."""
    sent = _having(packets, f"/ipv6.src={A6}")
    _finds(sent, "len=20000")
    first = sent.index(_having(sent, "len=20000")[0])
    pieces = dict(zip(map(int, _values(sent[first:], "rds.offset")),
                      _values(sent[first:], "rds.payload")))
    end = 0
    while end in pieces:
        end += len(pieces[end]) // 2
    _expect(end, 20000)


def _counts_a_burst(packets: list[Packet]) -> None:
    numbers = {int(seq) for packet in packets
               for seq, port in zip(packet.get("rds.seq", []),
                                    packet.get("rds.dport", []))
               if port == "4002"}
    first = min(numbers, default=0)
    _expect(sorted(each - first for each in numbers), [*range(2000)])


def _names_the_key(packets: list[Packet]) -> None:
    """Wireshark's own dissector reads it from the transfer."""
    keys = {*_values(packets, "infiniband.reth.r_key")}
    roce = [each for each in packets if "infiniband.bth.opcode" in each]
    _expect(({*_values(roce, "rds.ext.rkey")}, len(keys)), (keys, 1))


def _confirms_a_refusal(packets: list[Packet]) -> None:
    """Each names a datagram that the capture has."""
    refused = {*_values(packets, "rds.item.refused_seq")}
    confirmed = {*_values(packets, "rds.item.confirmed_seq")}
    sent = {*_values(_having(packets, "dport=4006"), "rds.seq")}
    if not set() < confirmed <= refused <= sent:
        raise LabError(f"refused {refused}, and confirmed {confirmed}")


def _reports_no_socket(packets: list[Packet]) -> None:
    """Nobody has the port of the first datagram."""
    sent = _having(packets, EXPECTED["a datagram"])[0]
    seq = sent["rds.seq"][sent["rds.dport"].index("4001")]
    _finds(packets, f"item.type=6 item.first_seq={seq} item.last_seq={seq}")


def _joins_with_offered_tokens(packets: list[Packet]) -> None:
    joins = _having(packets, "join.tos=11") + _having(packets, "cm.tos=11")
    # A knock has none.
    used = {(token, join["ip.dst"][0]) for join in joins
            for token in join.get("rds.join.token", []) if int(token, 16)}
    if not used:
        raise LabError("no join has a token")
    for token, owner in used:
        _finds(packets, f"offers.token={token} /ip.src={owner}")


def _knows_each_reason() -> None:
    header = (TOP / "include/net/rds/reason_list.h").read_text()
    table = SCRIPT.read_text().partition("local REASONS = {")[2]
    _expect(re.findall(r"\w+", table.partition("}")[0]),
            re.findall(r"^RDS_REASON\(\w+, (\w+),", header, re.M))


def _passes_agree(packets: list[Packet], capture: Path) -> None:
    again = _decode(capture, "-2")
    for name in ("rds.kind", "rds.seq", "rds.offset"):
        _expect(_values(again, name), _values(packets, name))


def _bears_editing(packets: list[Packet], capture: Path) -> None:
    """Without any handshake, and with only the start of each packet."""
    edited = capture.with_name("edited.pcap")
    handshakes = _having(packets, "/infiniband.bth.opcode=100")
    run("editcap", "-s", "200", capture, edited,
        *_values(handshakes, "frame.number"))
    cut = _decode(edited)
    _expect(_values(cut, "_ws.lua.error"), [])
    for name in ("a greeting", "a datagram", "mainline's pong"):
        _finds(cut, EXPECTED[name])


def _joins_cut_records(capture: Path) -> None:
    small = capture.with_name("small.pcap")
    small.write_bytes(pcap.with_mtu(capture.read_bytes(), 256))
    packets = _decode(small)
    _is_clean(packets)
    _counts_a_burst(packets)


def _notices_damage(capture: Path) -> None:
    """One bit of the datagram's header is flipped."""
    data = bytearray(capture.read_bytes())
    data[data.index(b"hello") - 48] ^= 1
    damaged = capture.with_name("damaged.pcap")
    damaged.write_bytes(data)
    _finds(_decode(damaged), "dport=4001 checksum.status=bad")


def _checks(capture: Path) -> dict[str, Callable[[], None]]:
    packets = _decode(capture)
    return {
        **{name: partial(_finds, packets, text)
           for name, text in EXPECTED.items()},
        "nothing is malformed": partial(_is_clean, packets),
        "the fragments of a message": partial(_follows_fragments, packets),
        "every datagram of a burst": partial(_counts_a_burst, packets),
        "the key of a transfer": partial(_names_the_key, packets),
        "the numbers of a refusal": partial(_confirms_a_refusal, packets),
        "a datagram without a socket": partial(_reports_no_socket, packets),
        "the tokens of a join": partial(_joins_with_offered_tokens, packets),
        "the names of the reasons": _knows_each_reason,
        "a second pass": partial(_passes_agree, packets, capture),
        "a late and short capture": partial(_bears_editing, packets, capture),
        "records that packets cut": partial(_joins_cut_records, capture),
        "a damaged header": partial(_notices_damage, capture),
    }


def _capture(pair: Pair, limit: int) -> bytes:
    encoded: list[str] = []

    def sink(line: str) -> None:
        if line.startswith("pcap "):
            encoded.append(line.removeprefix("pcap "))
        else:
            comment(line)

    script = shlex.quote(f"/host{LAB}/guest/capture.sh")
    if pair.run(f"source {script}", limit, sink):
        return b""
    return gzip.decompress(base64.b64decode("".join(encoded)))


def test(pair: Pair, limit: int) -> ktap.Tally:
    data = _capture(pair, limit)
    if not data:
        return ktap.Tally(failed=["no capture"])
    with tempfile.TemporaryDirectory(prefix="rds-lab-") as folder:
        capture = Path(folder) / "capture.pcap"
        capture.write_bytes(data)
        try:
            return run_checks(_checks(capture))
        except LabError as error:
            comment(str(error))
            return ktap.Tally(failed=["tshark"])
