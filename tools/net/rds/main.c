// SPDX-License-Identifier: GPL-2.0
/* rdsctl: show and control Reliable Datagram Sockets. */

#include <sys/socket.h>
#include <unistd.h>

#include "args.h"
#include "netns.h"

struct options options;

static const char usage[] =
	"Usage: rdsctl [OPTION...] COMMAND\n"
	"\n"
	"  conn [show] [FILTER]           connections, and those that failed lately\n"
	"  conn reset {FILTER | all}      bring their links to rest, and drop them\n"
	"  conn unpark {FILTER | all}     try incompatible peers again now\n"
	"  conn flush {FILTER | all}      forget those that have failed\n"
	"  path [show] [FILTER]           the ways that each connection can take\n"
	"  path drain [-W TIME] {LOCAL | INTERFACE} [transport rdma|tcp]\n"
	"                                 move the traffic off a local address\n"
	"  path resume {LOCAL | INTERFACE} [transport rdma|tcp]\n"
	"  endpoint [show]                further addresses that may carry connections\n"
	"  endpoint add LOCAL [backup] [transport rdma|tcp]\n"
	"  endpoint del LOCAL\n"
	"  endpoint flush                 delete them all\n"
	"  endpoint load [FILE]           add those of " ENDPOINT_FILE "\n"
	"  sock [show] [FILTER]           sockets and their owners\n"
	"  region [show] [FILTER]         registered memory, by process and user\n"
	"  dev [show] [NAME]              RDMA devices\n"
	"  stats [-a] [-P] [PATTERN...]   counters; -a zeros too, -P for Prometheus\n"
	"  monitor [FILTER]               changes of state and moves, as they happen\n"
	"  doctor [-W TIME] [PATH] PEER[:PORT]\n"
	"                                 say what is wrong, and what to do\n"
	"  ping [-c COUNT] [-i TIME] [-s SIZE] [-W TIME] [PATH] PEER\n"
	"  sweep [-c COUNT] [-s SIZE] [-W TIME] [-f FILE] [PATH] [PEER[/BITS]...]\n"
	"                                 ping many peers at once\n"
	"  bench [-m latency|stream] [-s SIZE] [-T TIME] [-W TIME]\n"
	"        [-P PORT] [PATH] PEER    measure against a peer that runs:\n"
	"  bench -l [-P PORT] [-Q TOS] [-t rdma|tcp] LOCAL\n"
	"  selftest [-m CHECK[,CHECK...]] [-T TIME] [-W TIME]\n"
	"        [-P PORT] [PATH] PEER    qualify this host and a peer that runs:\n"
	"  selftest -l [-P PORT] LOCAL\n"
	"\n"
	"FILTER: any of  id N, local HOST[/BITS], peer HOST[/BITS], tos N, congested,\n"
	"        transport rdma|tcp|loopback, state STATE[,STATE...], dev NAME,\n"
	"        kind privileged|unproven; for sockets port N, user USER;\n"
	"        for regions pid N, user USER\n"
	"PATH:   [-I LOCAL|INTERFACE] [-Q TOS] [-t rdma|tcp]\n"
	"OPTION: -j, --json   -p, --pretty   -b, --brief   -d, --details\n"
	"        -s, --statistics   -n, --netns NAME|PID   -A, --all-netns   -4   -6\n"
	"        --color=auto|always|never   -h, --help   -V, --version\n"
	"Words may be shortened, and their case does not matter.\n";

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	bool spans_netns;
} commands[] = {
	{ "bench", cmd_bench, false },
	{ "conn", cmd_conn, true },
	{ "dev", cmd_dev, true },
	{ "doctor", cmd_doctor, false },
	{ "endpoint", cmd_endpoint, true },
	{ "help", NULL, false },
	{ "monitor", cmd_monitor, false },
	{ "path", cmd_path, true },
	{ "ping", cmd_ping, false },
	{ "region", cmd_region, true },
	{ "selftest", cmd_selftest, false },
	{ "sock", cmd_sock, true },
	{ "stats", cmd_stats, true },
	{ "sweep", cmd_sweep, false },
};

static const struct command *command;

static noreturn void help(void)
{
	fputs(usage, stdout);
	flush_output();
	exit(EXIT_SUCCESS);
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

enum { COLOR = 256, STATISTICS };

/* Return: false if @option is not one that all commands share. */
static bool shared_option(int option)
{
	switch (option) {
	case COLOR:
		options.color = wants_color(optarg);
		break;
	case STATISTICS:
		options.statistics = true;
		break;
	case '4':
	case '6':
		options.family = option == '4' ? AF_INET : AF_INET6;
		break;
	case 'A':
		options.all_netns = true;
		break;
	case 'b':
		options.brief = true;
		break;
	case 'd':
		options.details = true;
		break;
	case 'j':
		options.json = true;
		break;
	case 'n':
		netns_enter(optarg);
		break;
	case 'p':
		options.pretty = true;
		break;
	case 'h':
		help();
	case 'V':
		puts("rdsctl " RDSCTL_VERSION);
		exit(EXIT_SUCCESS);
	case '?':
		fputs("Try \"rdsctl --help\".\n", stderr);
		exit(EXIT_USAGE);
	default:
		return false;
	}
	return true;
}

/*
 * As getopt(), but it deals with errors and with what all commands share. As for
 * ip(8), one dash will do before a word, and so will the word's beginning. That
 * gives -a, -c and -s their meaning there, unless @letters has them.
 */
int next_option(int argc, char **argv, const char *letters)
{
	static const struct option words[] = {
		{ "all-netns", no_argument, NULL, 'A' },
		{ "brief", no_argument, NULL, 'b' },
		{ "color", optional_argument, NULL, COLOR },
		{ "details", no_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		{ "json", no_argument, NULL, 'j' },
		{ "netns", required_argument, NULL, 'n' },
		{ "pretty", no_argument, NULL, 'p' },
		{ "statistics", no_argument, NULL, STATISTICS },
		{ "stats", no_argument, NULL, STATISTICS },
		{ "version", no_argument, NULL, 'V' },
		{}
	};
	bool own_s = strchr(letters, 's');
	char all[64];
	int option;

	snprintf(all, sizeof(all), "%s%s46Abdhjn:pV", letters, own_s ? "" : "s");
	do {
		option = getopt_long_only(argc, argv, all, words, NULL);
	} while (shared_option(option == 's' && !own_s ? STATISTICS : option));

	if (option != -1 || !command)
		return option;
	if (optind == argc - 1 && !strcasecmp(argv[optind], "help"))
		help();
	if (!command->spans_netns)
		one_namespace(command->name);
	return -1;
}

int main(int argc, char **argv)
{
	const char *names[ARRAY_SIZE(commands) + 1] = {};
	int status;

	options.color = terminal_has_color();
	next_option(argc, argv, "+");
	if (optind >= argc) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		names[i] = commands[i].name;
	command = &commands[parse_name("command", argv[optind], names)];
	if (!command->run)
		help();
	argc -= optind;
	argv += optind;

	/* For getopt(): its messages begin with this, and 0 starts it afresh. */
	argv[0] = program_invocation_short_name;
	optind = 0;
	status = command->run(argc, argv);
	flush_output();
	return status;
}
