/* SPDX-License-Identifier: GPL-2.0 */
/* Files that people write, with whatever editor. */
#ifndef RDSCTL_LINES_H
#define RDSCTL_LINES_H

#include "args.h"

/*
 * Call @take for each line of @file, less its comment; "-" is the standard input.
 * A usage_error() names the line. If @lenient, it ends that line and not the program.
 *
 * Return: false if any line was ended so.
 */
bool read_lines(const char *file, bool lenient, void (*take)(char *text, void *arg), void *arg);

#endif
