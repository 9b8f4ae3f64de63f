/* SPDX-License-Identifier: GPL-2.0 */
/* The user pages that are pinned on this node, by anyone. Needs root. */
#ifndef RDS_SELFTEST_PINS_H
#define RDS_SELFTEST_PINS_H

#include <stdbool.h>

long pins_count(void);
/* Wait for this count. If it does not come, say so and return false. */
bool pins_reach(long count);

#endif
