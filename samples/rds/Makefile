# SPDX-License-Identifier: GPL-2.0
userprogs-always-y += request_reply rdma_write sum_server sum_client

userccflags += -I usr/include
