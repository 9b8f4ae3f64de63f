/* SPDX-License-Identifier: GPL-2.0 */
/* What the doctor can find. */
#ifndef RDSCTL_DIAGNOSIS_H
#define RDSCTL_DIAGNOSIS_H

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

#endif
