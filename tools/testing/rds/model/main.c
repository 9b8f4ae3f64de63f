// SPDX-License-Identifier: GPL-2.0
/*
 * The model checker.
 * See Documentation/networking/rds/internals/verification.rst.
 */

#include <stdlib.h>
#include <unistd.h>

#include "moves.h"

#define MAX_BOUNDS	16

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
	{ { OURS, OURS },		{ 2, 0 }, { 1, 0 }, { READS, CONGESTS } },

	{ { OURS, OURS },		{ 1, 1 }, { 2, 1 }, .tcp = true },
	{ { OURS, OURS },		{ 1, 0 }, { 2, 0 }, { READS, LAGS }, true },
	{ { OURS, OURS },		{ 0, 1 }, { 0, 2 }, { CONGESTS, READS }, true },
	{ { OURS, OURS },		{ 1, 0 }, { 1, 2 }, { READS, STALLS }, true, RDS_FEATURE_PORTS },
	{ { OURS, LEGACY },		{ 1, 1 }, { 2, 2 }, .tcp = true },
	{ { LEGACY, OURS },		{ 1, 1 }, { 2, 2 }, .tcp = true },
	{ { OURS, LEGACY_BY_PORT },	{ 0, 3 }, { 1, 0 }, .tcp = true },
	{ { LEGACY_BY_PORT, OURS },	{ 0, 3 }, { 3, 0 }, .tcp = true },
	{ { OURS, LEGACY },		{ 1, 0 }, { 2, 0 }, { READS, LAGS }, true },
	{ { LEGACY, OURS },		{ 0, 1 }, { 0, 2 }, { CONGESTS, READS }, true },
	{ { LEGACY, OURS },		{ 1, 0 }, { 2, 0 }, { READS, CONGESTS }, true },
	{ { OURS, LEGACY },		{ 0, 3 }, { 1, 0 }, { STALLS, READS }, true },
};

/* A search that never gets to these has proved little. */
#define LANDMARK(name) { #name, RDS_STAT_##name }
#define DROP(id) { "a drop for " #id, RDS_STAT_DROPS + RDS_REASON_##id - 1 }

struct landmark {
	const char *name;
	unsigned int counter;
};

static const struct landmark rdma_landmarks[] = {
	LANDMARK(conn_reaped), LANDMARK(conn_parked), LANDMARK(link_duel_won),
	LANDMARK(link_slow_peer), LANDMARK(peer_restarted), LANDMARK(send_resent),
	LANDMARK(tombstone_created), LANDMARK(recv_drop_old_seq),
	LANDMARK(cong_send_blocked),
	DROP(SHUTDOWN), DROP(REPLACED), DROP(IDLE), DROP(TIMEOUT), DROP(VERSION),
	DROP(REFUSED), DROP(BUSY), DROP(NO_LISTENER), DROP(DEVICE), DROP(IO),
	DROP(RESOURCES), {}
};

static const struct landmark tcp_landmarks[] = {
	LANDMARK(conn_reaped), LANDMARK(link_duel_won), LANDMARK(peer_restarted),
	LANDMARK(send_resent), LANDMARK(recv_drop_old_seq), LANDMARK(recv_limit),
	LANDMARK(recv_skipped), LANDMARK(cong_send_blocked),
	DROP(SHUTDOWN), DROP(RESET), DROP(REPLACED), DROP(IDLE), DROP(TIMEOUT),
	DROP(CLOSED), DROP(BUSY), DROP(NO_LISTENER), DROP(RESOURCES), DROP(RESYNC),
	DROP(RESEND), {}
};

static unsigned int nr_results, nr_failures;

/* The caller ends the line with the name. */
static void result(bool ok)
{
	nr_failures += !ok;
	printf("%sok %u ", ok ? "" : "not ", ++nr_results);
}

static void end_result(unsigned long states_before)
{
	puts(states_seen == states_before ? " # SKIP no bound is for this transport" : "");
}

static void print_scenario(const struct scenario *scenario)
{
	static const char * const readers[] = {
		[READS] = "", [LAGS] = " and lags",
		[CONGESTS] = " and congests", [SLEEPS] = " and sleeps", [STALLS] = " and stalls",
	};

	printf("scenario %zu, %s:", scenario - scenarios + 1, scenario->tcp ? "TCP" : "RDMA");
	for (unsigned int n = 0; n < NR_NODES; n++)
		printf("%s %c (%s) sends %u%s", n ? "," : "", 'a' + n,
		       kind_names[scenario->kind[n]], scenario->sends[n] + scenario->later[n],
		       readers[scenario->reader[n]]);
}

static void test_scenario(const struct scenario *scenario,
			  const struct bound *bounds, unsigned int nr_bounds)
{
	unsigned long before = states_seen;
	const char *broken = NULL;

	slowest_delivery = 0;
	for (unsigned int i = 0; i < nr_bounds && !broken; i++)
		if (bounds[i].tcp == scenario->tcp)
			broken = search(scenario, bounds[i]);
	if (broken)
		search_print_trace();
	else
		printf("# %lu states; the slowest delivery took %u ms\n",
		       states_seen - before, slowest_delivery);
	result(!broken);
	print_scenario(scenario);
	end_result(before);
}

/* Run the scenarios of one transport, and see that they have got everywhere. */
static void test_transport(bool tcp, const struct bound *bounds, unsigned int nr_bounds)
{
	const struct landmark *mark = tcp ? tcp_landmarks : rdma_landmarks;
	unsigned long before = states_seen;
	bool ok = true;

	memset(&counters, 0, sizeof(counters));
	for (unsigned int i = 0; i < ARRAY_SIZE(scenarios); i++)
		if (scenarios[i].tcp == tcp)
			test_scenario(&scenarios[i], bounds, nr_bounds);

	for (; mark->name && states_seen != before; mark++) {
		if (counters.value[mark->counter])
			continue;
		printf("# never seen: %s\n", mark->name);
		ok = false;
	}
	printf("# %lu states in all\n", states_seen - before);
	result(ok);
	printf("%s: the search reaches the rare paths", tcp ? "TCP" : "RDMA");
	end_result(before);
}

static void test_sabotage(const struct sabotage *sabotage, bool verbose)
{
	const struct scenario *scenario = &sabotage->scenario;
	const char *broken = search(scenario, sabotage->bound);

	if (broken) {
		search_print_trace();
		result(false);
		printf("a scenario is sound until its fault is put in: %s\n", sabotage->name);
		return;
	}

	*sabotage->active = true;
	broken = search(scenario, sabotage->bound);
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
	fputs("usage: model [-v] [-s SCENARIO] [tcp:]DISTURBANCES[/DETOURS]...\n"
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
	struct bound bound = { .detours = -1, .tcp = !strncmp(text, "tcp:", 4) };

	bound.disturbances = parse_count(bound.tcp ? text + 4 : text, &text);
	if (*text == '/')
		bound.detours = parse_count(text + 1, &text);
	/* Each may be a send, besides the three of a scenario. */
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
	       only ? 1 : ARRAY_SIZE(scenarios) + 2 + nr_sabotages);
	if (only) {
		test_scenario(&scenarios[only - 1], bounds, nr_bounds);
		return !!nr_failures;
	}

	test_transport(false, bounds, nr_bounds);
	test_transport(true, bounds, nr_bounds);
	for (unsigned int i = 0; i < nr_sabotages; i++)
		test_sabotage(&sabotages[i], verbose);
	return !!nr_failures;
}
