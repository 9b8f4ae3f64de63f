/* SPDX-License-Identifier: GPL-2.0 */
/* Text for people. What returns a string has allocated it, or exits. */
#ifndef RDSCTL_OUTPUT_H
#define RDSCTL_OUTPUT_H

#include <stdarg.h>

#include "rdsctl.h"

#define MAX_COLUMNS	16

enum color { PLAIN, BOLD, GOOD, WARY, BAD };

struct cell {
	char *text;
	enum color color;
};

/**
 * struct table - cells that are printed once all their widths are known
 * @rows: the heading, and what was added since
 * @nr_rows: their number
 */
struct table {
	struct row *rows;
	size_t nr_rows;
};

void *need(void *allocated);
char *text_of(const char *format, ...) __printf(1, 2);
char *vtext_of(const char *format, va_list args) __printf(1, 0);
char *printable(const char *text);
char *duration_text(uint64_t ms);
char *delay_text(double us);
char *size_text(uint64_t bytes);
char *clock_text(uint64_t ms_ago, bool iso);
char *moment_text(uint64_t ms_ago);

void print_colored(enum color color, const char *text);
void print_wrapped(const char *label, const char *text);
void flush_output(void);

void table_start(struct table *table, const char *headings);
void table_row(struct table *table);
/* These two take over @text. */
void table_cell(struct table *table, enum color color, char *text);
void table_note(struct table *table, enum color color, char *text);
void table_print(struct table *table);

#endif
