# SPDX-License-Identifier: GPL-2.0

ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

obj-$(CONFIG_RDS) += rds.o
rds-y := addr.o bind.o cong.o conn.o inbox.o info.o keepalive.o lane.o link.o \
	 loop.o machine.o main.o message.o netns.o recv.o recvmsg.o redial.o \
	 registry.o send.o sendmsg.o sock.o sockopt.o stats.o sysctl.o \
	 tombstone.o wire.o

obj-$(CONFIG_RDS_RDMA) += rdma/
