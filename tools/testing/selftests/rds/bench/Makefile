# SPDX-License-Identifier: GPL-2.0

CFLAGS += -O2 -g -Wall -Wextra -Wno-unused-parameter -pthread -D_GNU_SOURCE -I../progs/common
LDLIBS += -lrdmacm -libverbs

all: rds_bench rds_pause

rds_bench: main.c sharing.c sockets.c verbs.c ../progs/common/util.c \
	   bench.h marks.h ../progs/common/util.h
	$(LINK.c) $(filter %.c,$^) $(LDLIBS) -o $@

rds_pause: LDLIBS :=
rds_pause: pause.c ../progs/common/util.c ../progs/common/util.h
	$(LINK.c) $(filter %.c,$^) $(LDLIBS) -o $@

clean:
	$(RM) rds_bench rds_pause

.PHONY: all clean
