# SPDX-License-Identifier: GPL-2.0

CFLAGS += -O2 -g -Wall -Wextra -Wno-unused-parameter -pthread -D_GNU_SOURCE -I../progs/common
LDLIBS += -lrdmacm -libverbs

rds_bench: main.c sharing.c sockets.c verbs.c ../progs/common/util.c \
	   bench.h ../progs/common/util.h
	$(LINK.c) $(filter %.c,$^) $(LDLIBS) -o $@

clean:
	$(RM) rds_bench

.PHONY: clean
