/* SPDX-License-Identifier: GPL-2.0 */
/* Instructions that do nothing, but that an emulator can see and count between. */
#ifndef RDS_BENCH_MARKS_H
#define RDS_BENCH_MARKS_H

#include <sys/cdefs.h>

/* A mark is an x86 "nopl" with this plus its number as the displacement. */
#define MARK_BASE	0x52445300

enum meter_mark {
	MARK_START,
	MARK_STOP,
	MARK_SENT,	/* the next completion is that of this message's arrival */
	MARK_RECEIVED,	/* and it has now been read */
	NR_MARKS
};

static __always_inline void meter_mark(enum meter_mark which)
{
#ifdef __x86_64__
	asm volatile("nopl %c0(%%rax)" : : "i" (MARK_BASE + which) : "memory");
#endif
}

#endif
