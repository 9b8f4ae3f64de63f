// SPDX-License-Identifier: GPL-2.0
/* rdsctl: show and control Reliable Datagram Sockets. */

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

#include "output.h"

#define VERSION		"0.2"
#define MAX_SECONDS	86400

struct options options;

static const char usage[] =
	"Usage: rdsctl [OPTION...] COMMAND\n"
	"\n"
	"  conn [show [FILTER]]           connections, and those that failed lately\n"
	"  conn reset {FILTER | all}      bring their links to rest, and drop them\n"
	"  conn unpark {FILTER | all}     try incompatible peers again now\n"
	"  sock [show [FILTER]]           sockets and their owners\n"
	"  dev [show]                     RDMA devices\n"
	"  stats [-a] [-P] [PATTERN...]   counters; -a zeros too, -P for Prometheus\n"
	"  monitor [FILTER]               changes of state as they happen\n"
	"  doctor [-W SECONDS] [PATH] PEER\n"
	"                                 say what is wrong, and what to do\n"
	"  ping [-c COUNT] [-i SECONDS] [-W SECONDS] [PATH] PEER\n"
	"  bench [-m latency|stream] [-s BYTES] [-T SECONDS] [-W SECONDS]\n"
	"        [-P PORT] [PATH] PEER    measure against a peer that runs:\n"
	"  bench -l [-P PORT] [-Q TOS] [-t rdma|tcp] LOCAL\n"
	"\n"
	"FILTER: any of  id N, local ADDRESS[/BITS], peer ADDRESS[/BITS], tos N,\n"
	"        transport rdma|tcp|loopback, state STATE[,STATE...], congested,\n"
	"        kind privileged|unproven, and for sockets port N\n"
	"PATH:   [-I LOCAL] [-Q TOS] [-t rdma|tcp]\n"
	"OPTION: -j, --json   -p, --pretty   -d, --details   -h, --help\n"
	"        --color=auto|always|never   -V, --version\n";

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "bench", cmd_bench },
	{ "conn", cmd_conn },
	{ "dev", cmd_dev },
	{ "doctor", cmd_doctor },
	{ "monitor", cmd_monitor },
	{ "ping", cmd_ping },
	{ "sock", cmd_sock },
	{ "stats", cmd_stats },
};

void usage_error(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = vtext_of(format, args);
	va_end(args);
	errx(EXIT_USAGE, "%s\nTry \"rdsctl --help\".", printable(text));
}

uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max)
{
	unsigned long long value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || value < min ||
	    value > max)
		usage_error("%s must be a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
			    what, min, max, text);
	return value;
}

/* Return: milliseconds. */
unsigned int parse_seconds(const char *what, const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (*end || !(value >= 0.001 && value <= MAX_SECONDS))
		usage_error("%s must be from 0.001 to %d seconds, not \"%s\"",
			    what, MAX_SECONDS, text);
	return value * 1000 + 0.5;
}

/* Return: the index of @text in @names, which ends with NULL. */
unsigned int parse_name(const char *what, const char *text, const char * const *names)
{
	const char *known = "";

	for (unsigned int i = 0; names[i]; i++)
		if (*text && !strcmp(text, names[i]))
			return i;

	for (; *names; names++)
		if (**names)
			known = text_of("%s%s%s", known, *known ? ", " : "", *names);
	usage_error("unknown %s \"%s\"; choose from %s", what, text, known);
}

static bool terminal_has_color(void)
{
	const char *term = getenv("TERM"), *veto = getenv("NO_COLOR");

	return isatty(STDOUT_FILENO) && !(veto && *veto) &&
	       !(term && !strcmp(term, "dumb"));
}

static bool wants_color(const char *when)
{
	static const char * const names[] = { "never", "always", "auto", NULL };
	unsigned int choice = parse_name("--color", when ?: "always", names);

	return choice == 2 ? terminal_has_color() : choice;
}

/* As getopt(), but it deals with errors and with what all commands share. */
int next_option(int argc, char **argv, const char *letters)
{
	enum { COLOR = 256 };
	static const struct option words[] = {
		{ "color", optional_argument, NULL, COLOR },
		{ "details", no_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		{ "json", no_argument, NULL, 'j' },
		{ "pretty", no_argument, NULL, 'p' },
		{ "version", no_argument, NULL, 'V' },
		{}
	};
	char all[64];
	int option;

	snprintf(all, sizeof(all), "%sdhjpV", letters);
	for (;;) {
		option = getopt_long(argc, argv, all, words, NULL);
		switch (option) {
		case COLOR:
			options.color = wants_color(optarg);
			break;
		case 'd':
			options.details = true;
			break;
		case 'j':
			options.json = true;
			break;
		case 'p':
			options.pretty = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		case 'V':
			puts("rdsctl " VERSION);
			exit(EXIT_SUCCESS);
		case '?':
			fputs("Try \"rdsctl --help\".\n", stderr);
			exit(EXIT_USAGE);
		default:
			return option;
		}
	}
}

static int run(const struct command *command, int argc, char **argv)
{
	int status;

	/* For getopt(): its messages begin with this, and 0 starts it afresh. */
	argv[0] = program_invocation_short_name;
	optind = 0;
	status = command->run(argc, argv);
	flush_output();
	return status;
}

int main(int argc, char **argv)
{
	options.color = terminal_has_color();
	next_option(argc, argv, "+");
	if (optind >= argc) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[optind], "help")) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[optind], commands[i].name))
			return run(&commands[i], argc - optind, argv + optind);
	usage_error("unknown command \"%s\"", argv[optind]);
}
