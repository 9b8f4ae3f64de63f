// SPDX-License-Identifier: GPL-2.0
/* All words and numbers of a command line are read here. */

#include <ctype.h>
#include <inttypes.h>

#include "args.h"
#include "output.h"

#define MAX_SECONDS	86400

const char *input_place;
jmp_buf *input_recovery;

/* What ip, ss and rdma call the same thing. Each holds wherever its name does. */
static const struct {
	const char *word;
	const char *name;
} synonyms[] = {
	{ "connections", "conn" }, { "conns", "conn" },
	{ "sockets", "sock" }, { "socks", "sock" },
	{ "devices", "dev" }, { "devs", "dev" },
	{ "statistics", "stats" }, { "counters", "stats" },
	{ "regions", "region" }, { "mr", "region" }, { "memory", "region" },
	{ "paths", "path" }, { "endpoints", "endpoint" },
	{ "delete", "del" }, { "remove", "del" }, { "rm", "del" }, { "undrain", "resume" },
	{ "list", "show" }, { "lst", "show" }, { "ls", "show" },
	{ "from", "local" }, { "src", "local" },
	{ "to", "peer" }, { "dst", "peer" }, { "remote", "peer" },
	{ "dsfield", "tos" }, { "sport", "port" }, { "uid", "user" },
	{ "ib", "rdma" }, { "infiniband", "rdma" }, { "roce", "rdma" },
	{ "established", "up" }, { "connected", "up" },
};

struct unit {
	const char *name;
	double factor;
};

void usage_error(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = vtext_of(format, args);
	va_end(args);
	if (input_place)
		text = text_of("%s: %s", input_place, text);
	if (input_recovery) {
		warnx("%s", printable(text));
		longjmp(*input_recovery, 1);
	}
	errx(EXIT_USAGE, "%s\nTry \"rdsctl --help\".", printable(text));
}

/* A leading zero does not make it octal. */
uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max)
{
	unsigned long long value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*text) || *end || errno || value < min ||
	    value > max)
		usage_error("%s must be a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
			    what, min, max, text);
	return value;
}

/* Return: -1 unless @text is a number and one of @units. */
static double with_unit(const char *text, const struct unit *units)
{
	char *unit;
	double value = strtod(text, &unit);

	for (; unit != text && units->name; units++)
		if (!strcasecmp(unit, units->name))
			return value * units->factor;
	return -1;
}

/* As for tc(8), a kilobyte has 1024 bytes however it is spelt. */
uint64_t parse_size(const char *what, const char *text, uint64_t min, uint64_t max)
{
	static const struct unit units[] = {
		{ "", 1 }, { "b", 1 },
		{ "k", 1 << 10 }, { "kb", 1 << 10 }, { "kib", 1 << 10 },
		{ "m", 1 << 20 }, { "mb", 1 << 20 }, { "mib", 1 << 20 },
		{}
	};
	double value = with_unit(text, units);

	/* 8.000 may be meant as eight thousand. */
	if (!(value >= min && value <= max) || value != (uint64_t)value ||
	    (strchr(text, '.') && !strpbrk(text, "kKmM")))
		usage_error("%s must be from %" PRIu64 " to %" PRIu64
			    " bytes, as in 512 or 8k, not \"%s\"", what, min, max, text);
	return value;
}

unsigned int parse_seconds(const char *what, const char *text)
{
	static const struct unit units[] = {
		{ "", 1000 }, { "s", 1000 }, { "sec", 1000 }, { "secs", 1000 },
		{ "ms", 1 }, { "msec", 1 }, { "msecs", 1 },
		{ "m", 60000 }, { "min", 60000 }, { "h", 3600000 },
		{}
	};
	double ms = with_unit(text, units);

	if (!(ms >= 1 && ms <= MAX_SECONDS * 1000.0))
		usage_error("%s must be from 0.001 to %d seconds, as in 0.5 or 500ms, not \"%s\"",
			    what, MAX_SECONDS, text);
	return ms + 0.5;
}

enum fit { NO_FIT, STARTS_SYNONYM, STARTS_NAME, WHOLE };

static enum fit fit_of(const char *text, const char *name)
{
	size_t len = strlen(text);
	enum fit fit = NO_FIT;

	if (!len)
		return NO_FIT;
	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
		if (strcmp(synonyms[i].name, name) || strncasecmp(text, synonyms[i].word, len))
			continue;
		if (!synonyms[i].word[len])
			return WHOLE;
		fit = STARTS_SYNONYM;
	}
	if (strncasecmp(text, name, len))
		return fit;
	return name[len] ? STARTS_NAME : WHOLE;
}

/* Case does not matter, and any beginning will do that fits only one name. */
int find_name(const char *text, const char * const *names)
{
	int found = -1, rival = -1;
	enum fit best = NO_FIT, fit;

	for (int i = 0; names[i]; i++) {
		fit = fit_of(text, names[i]);
		if (fit > best) {
			best = fit;
			found = i;
			rival = -1;
		} else if (fit == best && fit != NO_FIT) {
			rival = i;
		}
	}
	if (rival >= 0)
		usage_error("\"%s\" could be \"%s\" or \"%s\"", text, names[found], names[rival]);
	return found;
}

char *names_text(const char * const *names)
{
	char *text = text_of("%s", ""), *old;

	for (; *names; names++) {
		old = text;
		text = text_of("%s%s%s", old, *old && **names ? ", " : "", *names);
		free(old);
	}
	return text;
}

unsigned int parse_name(const char *what, const char *text, const char * const *names)
{
	int index = find_name(text, names);

	if (index < 0)
		usage_error("unknown %s \"%s\"; choose from %s", what, text, names_text(names));
	return index;
}

unsigned int take_verb(char ***words, const char * const *verbs)
{
	int index = **words ? find_name(**words, verbs) : -1;

	if (index < 0)
		return 0;
	++*words;
	return index;
}

void one_namespace(const char *what)
{
	if (options.all_netns)
		usage_error("\"%s\" works in one namespace; choose it with -n", what);
}

void take_show(char ***words)
{
	static const char * const verbs[] = { "show", NULL };

	take_verb(words, verbs);
}
