# SPDX-License-Identifier: GPL-2.0
# Host builds of the code that decides and parses.
# See Documentation/networking/rds/internals/verification.rst.

TOP := ../../..
O ?= $(TOP)/.build
RDS := $(TOP)/net/rds

# Each is DISTURBANCES or DISTURBANCES/DETOURS; for a suite but the first, after its name.
BOUNDS ?= 0 1 tcp:0/3 tcp:1/1 ports:0/3 ports:1/1 tcp-ports:0/1 tcp-ports:1/0 ops:0 ops:1/2 \
	  paths:0/3 paths:1/1 lanes:0/3 lanes:1/0
# For each fuzz target.
SECONDS ?= 60
CLANG ?= clang-14

MODEL_REAL := $(addprefix base/,addr wire) \
	      $(addprefix path/,dialler link machine path redial) \
	      $(addprefix conn/,cong conn flow hold items manager no_socket peer_map recv) \
	      $(addprefix conn/,pieces refusal replay send sndbuf stream tombstone wait) \
	      $(addprefix conn/,watch xmit) \
	      $(addprefix conn/,choice failover path_frame search silence spare) \
	      $(addprefix conn/,standby ticket trunk) \
	      $(addprefix conn/,lanes request serve) \
	      $(addprefix rdma/,link listen negotiate) \
	      $(addprefix tcp/,frame manager)
MODEL_OBJS := $(MODEL_REAL:%=$(O)/model/real/%.o) \
	      $(patsubst %.c,$(O)/%.o,$(wildcard model/*.c))
WRAPPED := $(sort $(shell sed -n 's/.*, __wrap_\(.*\);/\1/p' model/*.c))

FUZZ_REAL := base/addr base/wire rdma/frame rdma/negotiate tcp/frame
FUZZ_OBJS := $(FUZZ_REAL:%=$(O)/fuzz/real/%.o)
# For the targets that drive a whole stream.
CORE_REAL := $(addprefix conn/,cong flow hold items no_socket peer_map refusal) \
	     $(addprefix conn/,replay request send serve sndbuf wait xmit)
CORE_OBJS := $(CORE_REAL:%=$(O)/fuzz/real/%.o) \
	     $(patsubst %.c,$(O)/%.o,$(wildcard fuzz/core/*.c))
# For the one that drives a whole connection.
NODE_REAL := $(filter path/% conn/%,$(MODEL_REAL))
NODE_OBJS := $(NODE_REAL:%=$(O)/fuzz/real/%.o) $(O)/fuzz/core/kernel.o \
	     $(patsubst %.c,$(O)/%.o,$(wildcard fuzz/node/*.c))
FUZZERS := $(patsubst %.c,$(O)/%,$(wildcard fuzz/*.c))

# Links to our headers, as in a kernel tree they lie among the real ones.
HEADERS := $(wildcard $(addprefix $(TOP)/include/,net/rds/*.h trace/*/rds*.h uapi/linux/rds_*.h))
OURS := $(HEADERS:$(TOP)/include/%=$(O)/ours/%)

# The shim comes first and has it all, so the kernel's headers can be empty.
EMPTY := $(addprefix $(O)/include/,$(sort $(shell \
	sed -n 's/^.include <\(.*\)>.*/\1/p' $(RDS)/*.[ch] $(RDS)/*/*.[ch] \
		$(filter-out $(TOP)/include/uapi/%,$(HEADERS)))))

FLAGS := -std=gnu11 -D_GNU_SOURCE -g -Wall -Werror -MMD -fno-strict-aliasing \
	 -I$(O)/ours -I$(O)/ours/uapi -iquote $(RDS) \
	 -idirafter $(O)/include
MODEL_FLAGS := $(FLAGS) -O2 -fno-strict-overflow -ffunction-sections \
	       -include shim/model.h
FUZZ_FLAGS := $(FLAGS) -O1 -fsanitize=fuzzer,address,undefined \
	      -fno-sanitize-recover=all -include shim/fuzz.h

model-check: $(O)/model/model
	$< $(BOUNDS)

model-check-long: $(O)/model/model
	$< 0 1 2/1 tcp:0/4 tcp:1/2 ports:0/5 ports:1/2 ports:2/0 tcp-ports:0/2 tcp-ports:1/1 \
		ops:1 ops:2/0 paths:0/6 paths:1/2 lanes:0/5 lanes:1/2
	$< -p 0/3 1/1 tcp:0/2 tcp:1/1 ports:0/2 ports:1/1 tcp-ports:0/1 tcp-ports:1/0 \
		ops:0/3 ops:1/1

programs: $(O)/model/model $(FUZZERS)

fault-map:
	./fault-map.sh

fuzz: $(FUZZERS)
	fuzz/run.sh -max_total_time=$(SECONDS) $^

# The same inputs every time. Those that run a whole connection are dear.
FEWER := ,-runs=10000,-len_control=0,-max_len=128

fuzz-short: $(FUZZERS)
	fuzz/run.sh "-seed=1 -runs=100000" $(^:%/paths=%/paths$(FEWER))

$(O)/model/model: $(MODEL_OBJS)
	$(CC) -o $@ $^ -Wl,--gc-sections $(WRAPPED:%=-Wl,--wrap=%)

$(O)/model/real/%.o: $(RDS)/%.c Makefile | $(EMPTY)
	@mkdir -p $(@D)
	$(CC) $(MODEL_FLAGS) -c -o $@ $<

$(O)/model/real/conn/path_frame.o: MODEL_FLAGS += -DLONG_FRAMES

$(O)/model/%.o: model/%.c Makefile | $(EMPTY)
	@mkdir -p $(@D)
	$(CC) $(MODEL_FLAGS) -c -o $@ $<

$(FUZZERS): $(O)/fuzz/%: fuzz/%.c $(FUZZ_OBJS)
	$(CLANG) $(FUZZ_FLAGS) -o $@ $< $(filter %.o,$^)

$(O)/fuzz/items $(O)/fuzz/serve: $(CORE_OBJS)
$(O)/fuzz/paths: $(NODE_OBJS)
$(O)/fuzz/paths: private FUZZ_FLAGS += -Wl,--wrap=rds_addr_faces

$(O)/fuzz/%.o: fuzz/%.c Makefile | $(EMPTY)
	@mkdir -p $(@D)
	$(CLANG) $(FUZZ_FLAGS) -c -o $@ $<

$(O)/fuzz/real/%.o: $(RDS)/%.c Makefile | $(EMPTY)
	@mkdir -p $(@D)
	$(CLANG) $(FUZZ_FLAGS) -c -o $@ $<

$(OURS): | $(O)/.gitignore
	@mkdir -p $(@D)
	@ln -sfr $(@:$(O)/ours/%=$(TOP)/include/%) $@

$(EMPTY): | $(OURS)
	@mkdir -p $(@D)
	@touch $@

$(O)/.gitignore:
	@mkdir -p $(@D)
	@echo '*' >$@

clean:
	$(RM) -r $(O)/model $(O)/fuzz $(O)/include $(O)/ours

-include $(MODEL_OBJS:.o=.d) $(FUZZ_OBJS:.o=.d) $(CORE_OBJS:.o=.d) $(NODE_OBJS:.o=.d) \
	 $(FUZZERS:=.d)

.PHONY: model-check model-check-long programs fault-map fuzz fuzz-short clean
