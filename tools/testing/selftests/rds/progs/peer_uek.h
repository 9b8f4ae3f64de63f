/* SPDX-License-Identifier: GPL-2.0 */
/* What the scripted peer does differently after the step "uek". */
#ifndef RDS_SELFTEST_PEER_UEK_H
#define RDS_SELFTEST_PEER_UEK_H

#include "peer_link.h"

/* The fragment size that it asks for, and the one that results from @theirs. */
uint16_t uek_offer(void);
uint16_t uek_fragment(const struct terms *theirs);
/* The version of its reply, or NULL to reject the request. */
const char *uek_version(const struct terms *request);
/* Does @request replace @own, which is an attempt or an open link? */
bool uek_yields(const struct link *own, const struct link *request);

void uek_open(struct link *link, const struct terms *theirs);
/* For each header that arrives. */
void uek_check(const struct header *header);
/* For the first of a message. Returns false for a duplicate. */
bool uek_hear(struct link *link, const struct header *header);
/* Send what is due. Returns false if the link is to end. */
bool uek_serve(struct link *link);

#endif
