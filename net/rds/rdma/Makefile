# SPDX-License-Identifier: GPL-2.0

ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

obj-$(CONFIG_RDS_RDMA) += rds_rdma.o
rds_rdma-y := caller.o cm.o device.o frame.o keyq.o link.o main.o mr.o
rds_rdma-y += negotiate.o op.o qp.o recv.o ring.o send.o sendq.o trace.o
