# SPDX-License-Identifier: GPL-2.0

ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

obj-$(CONFIG_RDS_TCP) += rds_tcp.o
rds_tcp-y := callers.o frame.o link.o listen.o main.o manager.o recv.o \
	     send.o socket.o strays.o sysctl.o
