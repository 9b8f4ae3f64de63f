// SPDX-License-Identifier: GPL-2.0
/* Text for people: escaping, units, colour and aligned columns. */

#include <inttypes.h>
#include <time.h>

#include "output.h"

#define WRAP_COLUMN	79

/* A note is one cell, which is indented and takes no part in the columns. */
struct row {
	struct cell cells[MAX_COLUMNS];
	unsigned int nr_cells;
	bool note;
};

void *need(void *allocated)
{
	if (!allocated)
		errx(EXIT_ERROR, "out of memory");
	return allocated;
}

char *vtext_of(const char *format, va_list args)
{
	char *text;

	return need(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *text_of(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = vtext_of(format, args);
	va_end(args);
	return text;
}

/*
 * All outside text passes through here on its way in. What comes out is
 * printable ASCII, so it cannot steer a terminal, break a line or spoil UTF-8.
 */
char *printable(const char *text)
{
	char *safe = need(malloc(4 * strlen(text) + 1)), *end = safe;

	for (const unsigned char *c = (const void *)text; *c; c++) {
		if (*c < ' ' || *c > '~' || *c == '\\')
			end += sprintf(end, "\\x%02x", *c);
		else
			*end++ = *c;
	}
	*end = '\0';
	return safe;
}

char *duration_text(uint64_t ms)
{
	uint64_t s = ms / 1000, m = s / 60, h = m / 60;

	if (!s)
		return text_of("%" PRIu64 "ms", ms);
	if (!m)
		return text_of("%" PRIu64 "s", s);
	if (!h)
		return text_of("%" PRIu64 "m%02" PRIu64 "s", m, s % 60);
	if (h < 24)
		return text_of("%" PRIu64 "h%02" PRIu64 "m", h, m % 60);
	return text_of("%" PRIu64 "d%02" PRIu64 "h", h / 24, h % 24);
}

char *delay_text(double us)
{
	return text_of("%.*fms", us < 1e3 ? 3 : us < 1e5, us / 1000);
}

char *size_text(uint64_t bytes)
{
	const char *unit = "KMGTPE";
	double value = bytes / 1024.0;

	if (bytes < 1024)
		return text_of("%" PRIu64 "B", bytes);
	for (; value >= 1024; unit++)
		value /= 1024;
	return text_of("%.*f%c", value < 10, value, *unit);
}

/* The time of day here; or with @iso the date too, in UTC. */
char *clock_text(uint64_t ms_ago, bool iso)
{
	struct timespec now;
	char text[32];
	struct tm tm;
	time_t whole;
	int64_t ms;

	clock_gettime(CLOCK_REALTIME, &now);
	ms = now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000 - ms_ago;
	if (ms < 0)
		ms = 0;
	whole = ms / 1000;
	if (iso)
		strftime(text, sizeof(text), "%FT%T", gmtime_r(&whole, &tm));
	else
		strftime(text, sizeof(text), "%T", localtime_r(&whole, &tm));
	return text_of("%s.%03d%s", text, (int)(ms % 1000), iso ? "Z" : "");
}

char *moment_text(uint64_t ms_ago)
{
	char *time = clock_text(ms_ago, false), *age = duration_text(ms_ago);
	char *text = text_of("%.8s, %s ago", time, age);

	free(time);
	free(age);
	return text;
}

void print_colored(enum color color, const char *text)
{
	static const char * const codes[] = {
		[BOLD] = "1", [GOOD] = "32", [WARY] = "33", [BAD] = "31",
	};

	if (options.color && color != PLAIN)
		printf("\033[%sm%s\033[0m", codes[color], text);
	else
		fputs(text, stdout);
}

/* Fill lines with @text, indented to the right of @label. */
void print_wrapped(const char *label, const char *text)
{
	int indent = strlen(label), column = indent, len;

	print_colored(BOLD, label);
	for (; *text; text += len + !!text[len]) {
		len = strcspn(text, " ");
		if (column > indent && column + 1 + len > WRAP_COLUMN)
			column = printf("\n%*s", indent, "") - 1;
		column += printf("%s%.*s", column > indent ? " " : "", len, text);
	}
	putchar('\n');
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_ERROR, "cannot write the output");
}

void table_row(struct table *table)
{
	size_t count = table->nr_rows++;

	/* The room doubles whenever it is full. */
	if (!(count & (count - 1)))
		table->rows = need(reallocarray(table->rows, 2 * count + 1,
						sizeof(*table->rows)));
	table->rows[count] = (struct row){};
}

void table_cell(struct table *table, enum color color, char *text)
{
	struct row *row = &table->rows[table->nr_rows - 1];

	row->cells[row->nr_cells++] = (struct cell){ text, color };
}

void table_note(struct table *table, enum color color, char *text)
{
	if (options.brief) {
		free(text);
		return;
	}
	table_row(table);
	table_cell(table, color, text);
	table->rows[table->nr_rows - 1].note = true;
}

/* @headings are separated by spaces, and at most MAX_COLUMNS. */
void table_start(struct table *table, const char *headings)
{
	int len;

	*table = (struct table){};
	table_row(table);
	for (; *headings; headings += len + !!headings[len]) {
		len = strcspn(headings, " ");
		table_cell(table, BOLD, text_of("%.*s", len, headings));
	}
}

static void print_row(const struct row *row, const int *widths)
{
	int gap = row->note ? 4 : 0;

	for (unsigned int i = 0; i < row->nr_cells; i++) {
		printf("%*s", gap, "");
		print_colored(row->cells[i].color, row->cells[i].text);
		gap = widths[i] - strlen(row->cells[i].text) + 2;
		free(row->cells[i].text);
	}
	putchar('\n');
}

/* Frees the table as well. */
void table_print(struct table *table)
{
	struct row *row, *end = table->rows + table->nr_rows;
	int widths[MAX_COLUMNS] = {}, len;

	for (row = table->rows; row < end; row++) {
		for (unsigned int i = 0; i < row->nr_cells && !row->note; i++) {
			len = strlen(row->cells[i].text);
			if (len > widths[i])
				widths[i] = len;
		}
	}
	for (row = table->rows; row < end; row++)
		print_row(row, widths);
	free(table->rows);
}
