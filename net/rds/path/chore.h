/* SPDX-License-Identifier: GPL-2.0 */
/* Work on links that no datagram waits for. */
#ifndef _RDS_CHORE_H
#define _RDS_CHORE_H

#include "../base/netns.h"

unsigned long rds_chore_book(struct rds_net *rn, enum rds_chore chore);

#endif /* _RDS_CHORE_H */
