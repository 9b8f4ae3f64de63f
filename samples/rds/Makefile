# SPDX-License-Identifier: GPL-2.0
userprogs-always-y += request_reply rdma_write

userccflags += -I usr/include
