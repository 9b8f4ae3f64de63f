/* SPDX-License-Identifier: GPL-2.0 */
/* The command line of rdsctl, which rdsctl(8) describes. */
#ifndef RDSCTL_H
#define RDSCTL_H

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define __printf(a, b)		__attribute__((format(printf, a, b)))

#define RDSCTL_VERSION		"0.2"
#define ENDPOINT_FILE		SYSCONFDIR "/rds/endpoints"

/* Scripts rely on these. */
enum {
	EXIT_NO = 1,		/* no match, no answer, or a problem was found */
	EXIT_USAGE = 2,
	EXIT_ERROR = 3,		/* RDS is not there, or a call failed */
	EXIT_DENIED = 4,
	EXIT_INCOMPLETE = 5,	/* no check failed, but some could not run */
};

struct options {
	bool json;
	bool pretty;
	bool brief;
	bool details;
	bool statistics;
	bool color;
	bool all_netns;
	int family;
};

extern struct options options;

static inline int exit_status_of(int error)
{
	return error == EPERM || error == EACCES ? EXIT_DENIED : EXIT_ERROR;
}

/* main.c */
int next_option(int argc, char **argv, const char *letters);

/* Each reads its options with next_option(), and returns an exit status. */
int cmd_bench(int argc, char **argv);
int cmd_conn(int argc, char **argv);
int cmd_dev(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
int cmd_endpoint(int argc, char **argv);
int cmd_monitor(int argc, char **argv);
int cmd_path(int argc, char **argv);
int cmd_ping(int argc, char **argv);
int cmd_region(int argc, char **argv);
int cmd_selftest(int argc, char **argv);
int cmd_sock(int argc, char **argv);
int cmd_stats(int argc, char **argv);
int cmd_sweep(int argc, char **argv);

#endif
