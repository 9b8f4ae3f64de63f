# SPDX-License-Identifier: GPL-2.0

ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

obj-$(CONFIG_RDS) += rds.o
rds-y := account.o addr.o bind.o cmsg.o cong.o conn.o family.o history.o \
	 inbox.o info.o keepalive.o lane.o link.o loop.o machine.o main.o \
	 message.o move.o netlink.o netlink_conn.o netlink_gen.o netns.o op.o \
	 orphan.o outbox.o pace.o peers.o pins.o recv.o recvmsg.o redial.o \
	 region.o registry.o rest.o send.o sendmsg.o sock.o sockopt.o spread.o \
	 stall.o stats.o sysctl.o tombstone.o trace.o walk.o wire.o zcopy.o

obj-$(CONFIG_RDS_RDMA) += rdma/
obj-$(CONFIG_RDS_TCP) += tcp/
obj-$(CONFIG_RDS_KUNIT_TEST) += tests/
