# SPDX-License-Identifier: GPL-2.0

CFLAGS += -O2 -g -Wall -Wextra -pthread -D_GNU_SOURCE= $(KHDR_INCLUDES)
CFLAGS += -Iprogs/common

# Every script in these folders is a test.
SUBJECTS := api conn delivery diag interop rdma stress tcp
TESTS := $(sort $(wildcard $(addsuffix /*.sh,$(SUBJECTS))))

TEST_FILES := $(wildcard $(SUBJECTS)) lib
TEST_INCLUDES := ../kselftest/ktap_helpers.sh
TEST_GEN_FILES := $(basename $(notdir $(wildcard progs/rds_*.c)))
TEST_GEN_FILES += rds_sample_request_reply rds_sample_rdma_write
TEST_GEN_FILES += rds_sample_sum_server rds_sample_sum_client rds_sample_sum_asyncio.py
TEST_GEN_FILES += rds_tamper.so
LOCAL_HDRS := $(wildcard progs/*.h progs/*/*.h)
ABI_CASES := $(wildcard progs/abi/*.c)

vpath %.c progs progs/common

ifneq ($(wildcard ../lib.mk),)
CFLAGS += -I..
include ../lib.mk
else
include standalone.mk
endif

# lib.mk would install and list TEST_PROGS without their folders.
run_tests: TEST_PROGS := $(TESTS)
emit_tests: emit_paths
emit_paths:
	@printf '$(COLLECTION):%s\n' $(TESTS)

.PHONY: emit_paths

$(TEST_GEN_FILES): util.c

$(addprefix $(OUTPUT)/,rds_echo rds_havoc rds_talk): control.c script.c
$(OUTPUT)/rds_raw: script.c
$(OUTPUT)/rds_talk: datagram.c
$(OUTPUT)/rds_havoc: rxe.c
$(OUTPUT)/rds_havoc: LDLIBS += -libverbs
$(OUTPUT)/rds_peer: peer_link.c peer_qp.c peer_uek.c peer_wire.c script.c
$(OUTPUT)/rds_peer: LDLIBS += -lrdmacm -libverbs
$(OUTPUT)/rds_abi: $(ABI_CASES) control.c datagram.c pins.c
# rds_abi.c includes its cases, so they stay off the command line as headers do.
$(OUTPUT)/rds_abi: LOCAL_HDRS += $(ABI_CASES)
# kselftest_harness.h is not clean under -Wextra.
$(OUTPUT)/rds_abi: CFLAGS += -Wno-extra
$(addprefix $(OUTPUT)/,rds_abi rds_havoc rds_info rds_netlink rds_scale): genl.c
$(OUTPUT)/rds_events: datagram.c script.c
$(OUTPUT)/rds_events: CFLAGS += -Wno-unused-parameter
$(OUTPUT)/rds_pins: pins.c
$(OUTPUT)/rds_initiator: control.c datagram.c pins.c script.c
$(OUTPUT)/rds_initiator: CFLAGS += -Wno-unused-parameter
$(OUTPUT)/rds_exercise: control.c datagram.c exercise_calls.c
$(OUTPUT)/rds_exercise: CFLAGS += -Wno-unused-parameter
$(OUTPUT)/rds_inject: control.c datagram.c injector.c script.c
$(OUTPUT)/rds_inject: CFLAGS += -Wno-unused-parameter
$(OUTPUT)/rds_scale: script.c
$(addprefix $(OUTPUT)/,rds_service rds_writer): datagram.c script.c
$(OUTPUT)/rds_target: control.c datagram.c

$(OUTPUT)/rds_tamper.so: tamper.c
	$(LINK.c) -shared -fPIC $< -ldl -o $@

$(OUTPUT)/rds_sample_%: ../../../../samples/rds/%.c
	$(LINK.c) $< -o $@
$(OUTPUT)/rds_sample_%.py: ../../../../samples/rds/%.py
	cp $< $@
$(addprefix $(OUTPUT)/rds_sample_sum_,server client): ../../../../samples/rds/sum.h
