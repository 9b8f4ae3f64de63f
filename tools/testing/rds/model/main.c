// SPDX-License-Identifier: GPL-2.0
/*
 * The model checker.
 * See Documentation/networking/rds/internals/verification.rst.
 */

#include <stdlib.h>
#include <unistd.h>

#include "moves.h"

#define MAX_BOUNDS	32

static unsigned int nr_results, nr_failures;

/* The caller ends the line with the name. */
static void result(bool ok)
{
	nr_failures += !ok;
	printf("%sok %u ", ok ? "" : "not ", ++nr_results);
}

static void end_result(unsigned long states_before)
{
	puts(states_seen == states_before ? " # SKIP no bound is for this suite" : "");
}

static void print_node(const struct scenario *scenario, unsigned int n)
{
	static const char * const readers[] = {
		[READS] = "", [LAGS] = " and lags", [CONGESTS] = " and congests",
		[SLEEPS] = " and sleeps", [STALLS] = " and stalls",
	};
	unsigned int sends = scenario->sends[n] + scenario->later[n];

	for (const struct cue *cue = scenario->plot; cue && cue->at; cue++)
		sends += cue->move.type == MOVE_SEND && cue->move.node == n;
	printf("%s %c (%s%s) sends %u%s", n ? "," : "", 'a' + n, kind_names[scenario->kind[n]],
	       n && scenario->lacks ? ", older" : "", sends, readers[scenario->reader[n]]);
}

static void test_scenario(const struct suite *suite, unsigned int index,
			  const struct bound *bounds, unsigned int nr_bounds)
{
	const struct scenario *scenario = &suite->scenarios[index];
	unsigned long before = states_seen;
	const char *broken = NULL;

	slowest_delivery = 0;
	for (unsigned int i = 0; i < nr_bounds && !broken; i++)
		if (bounds[i].suite == suite)
			broken = search(scenario, bounds[i]);
	if (broken)
		search_print_trace();
	else
		printf("# %lu states; the slowest delivery took %u ms\n",
		       states_seen - before, slowest_delivery);
	result(!broken);
	printf("%s, scenario %u:", suite->name, index + 1);
	for (unsigned int n = 0; n < NR_NODES; n++)
		print_node(scenario, n);
	end_result(before);
}

/* Run the scenarios of one suite, and see that they have got everywhere. */
static void test_suite(const struct suite *suite, const struct bound *bounds,
		       unsigned int nr_bounds)
{
	const struct landmark *mark = suite->landmarks;
	unsigned long before = states_seen;
	bool ok = true;

	memset(&counters, 0, sizeof(counters));
	for (unsigned int i = 0; i < suite->nr_scenarios; i++)
		test_scenario(suite, i, bounds, nr_bounds);

	for (; mark->name && states_seen != before; mark++) {
		if (counters.value[mark->counter])
			continue;
		printf("# never seen: %s\n", mark->name);
		ok = false;
	}
	printf("# %lu states in all\n", states_seen - before);
	result(ok);
	printf("%s: the search reaches the rare paths", suite->name);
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
	fputs("usage: model [-pv] [-s SCENARIO] [SUITE:]DISTURBANCES[/DETOURS]...\n"
	      "  -p  exchange path frames in the suites with one cable too\n"
	      "  -s  run only the scenario with this number, in the suite of the first bound\n"
	      "  -v  print the traces of the faults that are put in on purpose;\n"
	      "      with -s, print every move, which the bound 0/0 makes one run\n",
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

static const struct suite *parse_suite(char **text)
{
	const char *name = strchr(*text, ':') ? strsep(text, ":") : suites->name;

	for (unsigned int i = 0; i < NR_SUITES; i++)
		if (!strcmp(name, suites[i].name))
			return &suites[i];
	misused();
}

static struct bound parse_bound(char *text)
{
	struct bound bound = { .detours = -1, .suite = parse_suite(&text) };

	bound.disturbances = parse_count(text, &text);
	if (*text == '/')
		bound.detours = parse_count(text + 1, &text);
	if (*text)
		misused();
	return bound;
}

int main(int argc, char **argv)
{
	unsigned int nr_bounds = 0, nr_tests = nr_sabotages, only = 0;
	struct bound bounds[MAX_BOUNDS];
	bool verbose = false;
	char *end;
	int option;

	while ((option = getopt(argc, argv, "ps:v")) != -1) {
		verbose |= option == 'v';
		always_paths |= option == 'p';
		if (option == 'v' || option == 'p')
			continue;
		if (option == 's')
			only = parse_count(optarg, &end);
		if (option != 's' || *end || !only)
			misused();
	}
	if (optind == argc || argc - optind > MAX_BOUNDS)
		misused();
	while (optind < argc)
		bounds[nr_bounds++] = parse_bound(argv[optind++]);
	if (only > bounds->suite->nr_scenarios)
		misused();

	for (unsigned int i = 0; i < NR_SUITES; i++)
		nr_tests += suites[i].nr_scenarios + 1;
	setlinebuf(stdout);
	printf("KTAP version 1\n1..%u\n", only ? 1 : nr_tests);
	if (only) {
		tracing = verbose;
		test_scenario(bounds->suite, only - 1, bounds, nr_bounds);
		return !!nr_failures;
	}

	for (unsigned int i = 0; i < NR_SUITES; i++)
		test_suite(&suites[i], bounds, nr_bounds);
	for (unsigned int i = 0; i < nr_sabotages; i++)
		test_sabotage(&sabotages[i], verbose);
	return !!nr_failures;
}
