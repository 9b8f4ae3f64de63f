// SPDX-License-Identifier: GPL-2.0
/* Reading a file line by line. */

#include "lines.h"
#include "output.h"

#define BYTE_ORDER_MARK	"\xef\xbb\xbf"

static bool try_line(char *text, void (*take)(char *text, void *arg), void *arg)
{
	jmp_buf recovery;

	if (setjmp(recovery)) {
		input_recovery = NULL;
		return false;
	}
	input_recovery = &recovery;
	take(text, arg);
	input_recovery = NULL;
	return true;
}

bool read_lines(const char *file, bool lenient, void (*take)(char *text, void *arg), void *arg)
{
	FILE *stream = strcmp(file, "-") ? fopen(file, "re") : stdin;
	size_t room = 0, number = 0;
	char *line = NULL, *text;
	bool good = true;
	ssize_t len;

	if (!stream)
		usage_error("cannot read %s: %s", file, strerror(errno));
	while ((len = getline(&line, &room, stream)) >= 0) {
		input_place = text_of("%s:%zu", file, ++number);
		if (strlen(line) != (size_t)len)
			usage_error("this is not plain text; save the file as UTF-8");
		text = line;
		if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
			text += strlen(BYTE_ORDER_MARK);
		text[strcspn(text, "#")] = '\0';
		if (lenient)
			good &= try_line(text, take, arg);
		else
			take(text, arg);
	}
	input_place = NULL;
	if (ferror(stream))
		usage_error("cannot read %s: %s", file, strerror(errno));
	fclose(stream);
	free(line);
	return good;
}
