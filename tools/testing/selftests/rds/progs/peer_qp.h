/* SPDX-License-Identifier: GPL-2.0 */
/* The scripted peer's queue pairs: they move SENDs, and know nothing of RDS. */
#ifndef RDS_SELFTEST_PEER_QP_H
#define RDS_SELFTEST_PEER_QP_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>

/* A little more than the largest SEND that the peer sends or takes. */
#define QP_BUFFER	20480

struct qp;

/* Create the queue pair of @id, with its receives posted. Returns NULL if the
 * handshake is already over: no event tells that a request was given up.
 */
struct qp *qp_create(struct rdma_cm_id *id);
void qp_destroy(struct qp *qp);
/* Readable when qp_poll() has something to do. */
int qp_fd(const struct qp *qp);
/* Collect completions, and call @receive for each SEND that has arrived. */
void qp_poll(struct qp *qp, void (*receive)(void *arg, void *data, size_t len),
	     void *arg);

bool qp_has_room(const struct qp *qp);
bool qp_is_drained(const struct qp *qp);
bool qp_has_failed(const struct qp *qp);
/* Copy and post one SEND. There must be room. */
void qp_send(struct qp *qp, const void *data, size_t len);

#endif
