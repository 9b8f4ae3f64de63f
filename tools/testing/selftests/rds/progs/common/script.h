/* SPDX-License-Identifier: GPL-2.0 */
/* Programs that follow a script: each argument is a step, "verb key=value ...". */
#ifndef RDS_SELFTEST_SCRIPT_H
#define RDS_SELFTEST_SCRIPT_H

#include "util.h"

#define STEP_MAX_KEYS	16

struct step;

struct verb {
	const char *name;
	const char *keys;	/* those allowed, separated by spaces */
	void (*run)(const struct step *step);
};

struct step {
	const struct verb *verb;
	unsigned int nr_keys;
	const char *key[STEP_MAX_KEYS];
	const char *value[STEP_MAX_KEYS];	/* "1" for a bare key */
};

/* Check every step, then run them. @verbs ends with an empty entry. Steps stay
 * valid until the program ends.
 */
void script_run(const struct verb *verbs, int count, char **texts);

/* A descriptor that is readable while a SIGUSR1 waits to end a pause. */
int script_resume_fd(void);
/* Announce a pause, and call @idle, if given, until SIGUSR1 comes. */
void script_pause(const struct step *step, void (*idle)(void));

const char *step_text(const struct step *step, const char *key,
		      const char *fallback);
/* The same for a key that must be there. */
const char *step_need(const struct step *step, const char *key);
uint64_t step_number(const struct step *step, const char *key,
		     uint64_t fallback);

#endif
