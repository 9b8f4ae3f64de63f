/* SPDX-License-Identifier: GPL-2.0 */
/* Remove and add the device $RDS_RXE on $RDS_DEV. Starting rdma(8) takes too
 * long for it to hit a chosen moment.
 */
#ifndef RDS_SELFTEST_RXE_H
#define RDS_SELFTEST_RXE_H

#include <stdint.h>

uint32_t rxe_index(void);
void rxe_remove(uint32_t index);
void rxe_add(void);

#endif
