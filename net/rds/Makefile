# SPDX-License-Identifier: GPL-2.0

ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

obj-$(CONFIG_RDS) += rds.o
rds-y := $(addprefix base/,account.o addr.o message.o netns.o stats.o trace.o wire.o)
rds-y += $(addprefix path/,chore.o dialler.o link.o machine.o path.o redial.o registry.o)
rds-y += $(addprefix mem/,access.o op.o pins.o receipt.o region.o site.o zcopy.o)
rds-y += $(addprefix conn/,cong.o conn.o flow.o history.o hold.o items.o late_ack.o \
			   manager.o no_socket.o peer_map.o pieces.o recv.o refusal.o \
			   replay.o send.o sender.o sndbuf.o stream.o tombstone.o wait.o \
			   watch.o xmit.o)
rds-y += $(addprefix conn/,choice.o endpoints.o failover.o netdev.o path_frame.o \
			   search.o silence.o spare.o standby.o ticket.o trunk.o)
rds-y += $(addprefix conn/,lanes.o request.o retract.o serve.o)
rds-y += $(addprefix sock/,address.o af_rds.o bind.o events.o poll.o rcvq.o \
			   recvmsg.o sendmsg.o sockopt.o)
rds-$(CONFIG_NET_RX_BUSY_POLL) += sock/busy.o
rds-y += $(addprefix diag/,info.o info_paths.o netlink.o netlink_conn.o netlink_endpoint.o \
			   netlink_gen.o netlink_path.o walk.o)
rds-y += loop/loop.o main.o

obj-$(CONFIG_RDS_RDMA) += rdma/
obj-$(CONFIG_RDS_TCP) += tcp/
obj-$(CONFIG_RDS_KUNIT_TEST) += tests/
