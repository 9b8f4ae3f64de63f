/* SPDX-License-Identifier: GPL-2.0 */
/* Emptying the paths of a local address, for maintenance. */
#ifndef RDSCTL_DRAIN_H
#define RDSCTL_DRAIN_H

/* These read the words after their verb, and return an exit status. */
int path_drain(char **words, unsigned int timeout_ms);
int path_resume(char **words);

#endif
