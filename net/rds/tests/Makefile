# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_RDS_KUNIT_TEST) += rds_test.o
rds_test-y := machine_test.o wire_test.o
rds_test-y += rig.o path_test.o delivery_test.o teardown_test.o memory_test.o
rds_test-y += manager_test.o stall_test.o walk_test.o share_test.o flow_test.o
rds_test-y += choice_test.o failover_test.o lanes_test.o
rds_test-y += refusal_test.o serve_test.o ack_test.o
rds_test-$(CONFIG_RDS_TCP) += tcp_test.o
ccflags-$(if $(CONFIG_RDS_TCP),y) += -DRDS_TEST_TCP
rds_test-$(CONFIG_RDS_RDMA) += negotiate_test.o frame_test.o limit_test.o credit_test.o
rds_test-$(CONFIG_RDS_RDMA) += rdma_rig.o cm_test.o rdma_recv_test.o
rds_test-$(CONFIG_RDS_RDMA) += rdma_device_test.o steer_test.o
