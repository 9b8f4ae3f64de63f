// SPDX-License-Identifier: GPL-2.0
/*
 * The model checker.
 * See Documentation/networking/rds/internals/verification.rst.
 */

#include <stdlib.h>
#include <unistd.h>

#include "moves.h"

#define MAX_BOUNDS	8

static const struct scenario scenarios[] = {
	{ { OURS, OURS },		{ 1, 0 } },
	{ { OURS, OURS },		{ 0, 2 } },
	{ { OURS, OURS },		{ 1, 1 } },
	{ { OURS, LEGACY },		{ 2, 0 } },
	{ { OURS, LEGACY },		{ 0, 1 } },
	{ { OURS, LEGACY },		{ 1, 1 } },
	{ { LEGACY, OURS },		{ 1, 1 } },
	{ { OURS, LEGACY_3_1 },		{ 1, 0 } },
	{ { OURS, REPLIES_3_0 },	{ 1, 0 } },
	{ { OURS, REJECTS_ALL },	{ 1, 0 } },
	{ { OURS, SPEAKS_5_1 },		{ 1, 0 } },
};

/* A search that never gets to these has proved little. */
#define LANDMARK(name) { #name, RDS_STAT_##name }
#define DROP(id) { "a drop for " #id, RDS_STAT_DROPS + RDS_REASON_##id - 1 }

static const struct {
	const char *name;
	unsigned int counter;
} landmarks[] = {
	LANDMARK(conn_reaped), LANDMARK(conn_parked), LANDMARK(link_duel_won),
	LANDMARK(link_slow_peer), LANDMARK(peer_restarted), LANDMARK(send_resent),
	LANDMARK(tombstone_created), LANDMARK(recv_drop_old_seq),
	DROP(SHUTDOWN), DROP(REPLACED), DROP(IDLE), DROP(TIMEOUT), DROP(VERSION),
	DROP(REFUSED), DROP(BUSY), DROP(NO_LISTENER), DROP(DEVICE), DROP(IO),
	DROP(RESOURCES),
};

static unsigned int nr_results, nr_failures;

/* The caller ends the line with the name. */
static void result(bool ok)
{
	nr_failures += !ok;
	printf("%sok %u ", ok ? "" : "not ", ++nr_results);
}

static void print_scenario(const struct scenario *scenario)
{
	printf("a (%s) sends %u, b (%s) sends %u\n",
	       kind_names[scenario->kind[0]], scenario->sends[0],
	       kind_names[scenario->kind[1]], scenario->sends[1]);
}

static void test_scenario(const struct scenario *scenario,
			  const struct bound *bounds, unsigned int nr_bounds)
{
	unsigned long before = states_seen;
	const char *broken = NULL;

	slowest_delivery = 0;
	for (unsigned int i = 0; i < nr_bounds && !broken; i++)
		broken = search(scenario, bounds[i]);
	if (broken)
		search_print_trace();
	else
		printf("# %lu states; the slowest delivery took %u ms\n",
		       states_seen - before, slowest_delivery);
	result(!broken);
	print_scenario(scenario);
}

static void test_landmarks(void)
{
	bool ok = true;

	for (unsigned int i = 0; i < ARRAY_SIZE(landmarks); i++) {
		if (counters.value[landmarks[i].counter])
			continue;
		printf("# never seen: %s\n", landmarks[i].name);
		ok = false;
	}
	printf("# %lu states in all\n", states_seen);
	result(ok);
	puts("the search reaches the rare paths");
}

static void test_sabotage(const struct sabotage *sabotage, bool verbose)
{
	const struct bound bound = { .disturbances = 1 };
	const char *broken = NULL;

	*sabotage->active = true;
	for (unsigned int i = 0; i < ARRAY_SIZE(scenarios) && !broken; i++)
		broken = search(&scenarios[i], bound);
	if (broken && verbose)
		search_print_trace();
	else
		printf("# %s\n", broken ?: "no violation");
	*sabotage->active = false;

	result(broken && strstr(broken, sabotage->symptom));
	printf("a fault put in on purpose is found: %s\n", sabotage->name);
}

static void __noreturn misused(void)
{
	fputs("usage: model [-v] [-s SCENARIO] DISTURBANCES[/DETOURS]...\n"
	      "  -s  run only the scenario with this number\n"
	      "  -v  print the traces of the faults that are put in on purpose\n",
	      stderr);
	exit(2);
}

static int parse_count(const char *text, char **end)
{
	long value = strtol(text, end, 10);

	if (*end == text || value < 0 || value > 99)
		misused();
	return value;
}

static struct bound parse_bound(char *text)
{
	struct bound bound = { parse_count(text, &text), -1 };

	if (*text == '/')
		bound.detours = parse_count(text + 1, &text);
	/* Each may be a send, after the two that a scenario can begin with. */
	if (*text || bound.disturbances > MAX_DATAGRAMS - 3)
		misused();
	return bound;
}

int main(int argc, char **argv)
{
	unsigned int nr_bounds = 0, only = 0;
	struct bound bounds[MAX_BOUNDS];
	bool verbose = false;
	char *end;
	int option;

	while ((option = getopt(argc, argv, "s:v")) != -1) {
		if (option == 'v') {
			verbose = true;
			continue;
		}
		if (option == 's')
			only = parse_count(optarg, &end);
		if (option != 's' || *end || !only || only > ARRAY_SIZE(scenarios))
			misused();
	}
	if (optind == argc || argc - optind > MAX_BOUNDS)
		misused();
	while (optind < argc)
		bounds[nr_bounds++] = parse_bound(argv[optind++]);

	setlinebuf(stdout);
	printf("KTAP version 1\n1..%zu\n",
	       only ? 1 : ARRAY_SIZE(scenarios) + 1 + nr_sabotages);
	if (only) {
		test_scenario(&scenarios[only - 1], bounds, nr_bounds);
		return !!nr_failures;
	}

	for (unsigned int i = 0; i < ARRAY_SIZE(scenarios); i++)
		test_scenario(&scenarios[i], bounds, nr_bounds);
	test_landmarks();
	for (unsigned int i = 0; i < nr_sabotages; i++)
		test_sabotage(&sabotages[i], verbose);
	return !!nr_failures;
}
