/* SPDX-License-Identifier: GPL-2.0 */
/* What the doctor and a sweep can find. */
#ifndef RDSCTL_DIAGNOSIS_H
#define RDSCTL_DIAGNOSIS_H

#include "path.h"

/* How often the connection is looked at while a ping is out. */
#define LOOK_MS		250
/* No transport sends a packet again sooner, and no healthy cluster is as slow. */
#define STALL_US	150000

enum finding {
	HEALTHY,
	NOT_LOADED,
	NO_TRANSPORT,
	NOT_LOCAL,
	NO_RDMA_DEVICE,
	WRONG_NAMESPACE,
	NO_ROUTE,
	LIMIT,
	NO_LISTENER,
	INCOMPATIBLE,
	REFUSED,
	UNTRUSTED,
	UNREACHABLE,
	CONGESTED,
	LOCAL_CONGESTION,
	NO_ANSWER,
	LINK_FAILURE,
	NO_SOCKET,
	MTU,
	LOSS,
	DELAY,
	FALLBACK,
	NO_STANDBY,
	ENDPOINT_GONE,
	DRAINED,
	UNKNOWN,
};

/**
 * struct diagnosis - a finding in words
 * @name: for scripts; never changes
 * @problem: what is wrong
 * @remedy: what to do; NULL if nothing is wrong
 */
struct diagnosis {
	const char *name;
	const char *problem;
	const char *remedy;
};

extern const struct diagnosis diagnoses[];

/* Return: HEALTHY for a reason that is part of a normal life. */
enum finding finding_of_reason(const char *reason);
/* Return: the one of @conns that @path takes, or NULL. The others accept NULL. */
struct json_object *conn_of_path(struct json_object *conns, const struct path *path);
/* Return: the newest drop that was a failure, if it is no older than @ms. */
struct json_object *last_failure(struct json_object *conn, uint64_t ms);
/* Return: the same, if it explains why there is no link now. */
struct json_object *present_failure(struct json_object *conn);
/* Is @path down, with no failed attempt since it was made or since a lane left it? */
bool is_pending(struct json_object *path);
/* Has the peer said in the last @ms what waiting will not change? @conn needs its paths. */
bool is_hopeless(struct json_object *conn, uint64_t ms);
/* Return: why a ping is not answered, going by its connection alone. */
enum finding finding_of_silence(struct json_object *conn);

#endif
