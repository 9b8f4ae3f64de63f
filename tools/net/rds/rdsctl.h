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

/* Scripts rely on these. */
enum {
	EXIT_NO = 1,		/* no match, no answer, or a problem was found */
	EXIT_USAGE = 2,
	EXIT_ERROR = 3,		/* RDS is not there, or a call failed */
	EXIT_DENIED = 4,
};

struct options {
	bool json;
	bool pretty;
	bool details;
	bool color;
};

extern struct options options;

/* main.c */
int next_option(int argc, char **argv, const char *letters);
noreturn void usage_error(const char *format, ...) __printf(1, 2);
uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max);
unsigned int parse_seconds(const char *what, const char *text);
unsigned int parse_name(const char *what, const char *text, const char * const *names);

/* Each reads its options with next_option(), and returns an exit status. */
int cmd_bench(int argc, char **argv);
int cmd_conn(int argc, char **argv);
int cmd_dev(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
int cmd_monitor(int argc, char **argv);
int cmd_ping(int argc, char **argv);
int cmd_sock(int argc, char **argv);
int cmd_stats(int argc, char **argv);

#endif
