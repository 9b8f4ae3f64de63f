/* SPDX-License-Identifier: GPL-2.0 */
/* Work in a child process, which may fail or hang without taking the command along. */
#ifndef RDSCTL_CHILD_H
#define RDSCTL_CHILD_H

#include <sys/types.h>

#include "record.h"

/* As fork(), but the child ends with its parent. */
pid_t child_start(void);
/* Kill and reap it. One that is stuck in the kernel is left behind. */
void child_stop(pid_t pid);

/*
 * Call @work in a child, for at most @ms.
 *
 * Return: the record that it has returned, or given to child_finish(). Otherwise one with
 * "error", which is what it has printed, and "denied" if it lacked a privilege.
 */
struct json_object *child_call(struct json_object *(*work)(void *arg), void *arg, uint64_t ms);
noreturn void child_finish(struct json_object *record);

#endif
