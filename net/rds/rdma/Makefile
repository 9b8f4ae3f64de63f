# SPDX-License-Identifier: GPL-2.0

ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

# Each file uses only those that come before it.
obj-$(CONFIG_RDS_RDMA) += rds_rdma.o
rds_rdma-y := credit.o frame.o limit.o negotiate.o stats.o adapter.o keyq.o mapping.o \
	      mr.o netns.o cq.o device.o send.o recv.o link.o iwarp.o ops.o caller.o \
	      listen.o main.o
rds_rdma-$(CONFIG_INFINIBAND_ON_DEMAND_PAGING) += odp.o
