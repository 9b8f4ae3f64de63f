#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Ask several of sum_server at once, from one socket, with asyncio.

    sum_asyncio.py LOCAL TEXT SERVER...

The event loop has no recvmsg(), so the socket gets a reader of its own. Python
knows only IPv4 names for AF_RDS.
"""

import asyncio
import socket
import struct
import sys

PORT = 4002
TAG_LEN = 4

# From <linux/rds_ext.h>.
RDS_EVENTS = 41
RDS_CMSG_EVENT = 40
FAILURES = {0x01: "unreachable", 0x04: "restarted", 0x08: "no server"}
# A struct rds_sock_event with a sockaddr_in: its type and its address.
EVENT = struct.Struct("=I8x4s120x")


class Client:
    def __init__(self, local: str) -> None:
        self.sock = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
        self.sock.setblocking(False)
        self.sock.setsockopt(socket.SOL_RDS, RDS_EVENTS, sum(FAILURES))
        self.sock.bind((local, 0))
        self.waiting: dict[tuple[str, bytes], asyncio.Future[bytes]] = {}
        self.count = 0
        asyncio.get_running_loop().add_reader(self.sock, self.receive)

    async def ask(self, host: str, data: bytes) -> int:
        self.count += 1
        tag = struct.pack("!I", self.count % 2**32)
        reply = asyncio.get_running_loop().create_future()
        self.waiting[host, tag] = reply
        try:
            # A busy server gives EAGAIN or ENOBUFS, which ends this request.
            self.sock.sendto(tag + data, (host, PORT))
            return int(await reply)
        finally:
            del self.waiting[host, tag]

    def receive(self) -> None:
        try:
            data, cmsgs, _, name = self.sock.recvmsg(
                64, socket.CMSG_SPACE(EVENT.size))
        except BlockingIOError:
            return
        for level, kind, body in cmsgs:
            if (level, kind) == (socket.SOL_RDS, RDS_CMSG_EVENT):
                self.fail(*EVENT.unpack(body))
        reply = name and self.waiting.get((name[0], data[:TAG_LEN]))
        if reply and not reply.done():
            reply.set_result(data[TAG_LEN:])

    def fail(self, event: int, address: bytes) -> None:
        for (host, _), reply in self.waiting.items():
            if socket.inet_aton(host) == address and not reply.done():
                reply.set_exception(ConnectionError(FAILURES[event]))


async def main(local: str, text: str, *servers: str) -> None:
    client = Client(local)
    results = await asyncio.gather(
        *(client.ask(host, text.encode()) for host in servers),
        return_exceptions=True)
    for host, result in zip(servers, results):
        print(f"{host}: {result}")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit("usage: sum_asyncio.py LOCAL TEXT SERVER...")
    asyncio.run(main(*sys.argv[1:]))
