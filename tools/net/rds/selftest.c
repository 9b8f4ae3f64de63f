// SPDX-License-Identifier: GPL-2.0
/*
 * rdsctl selftest: run every check over each transport, against "rdsctl selftest -l".
 *
 * This process only decides what to run and keeps the report. Whatever touches RDS is done by
 * a child with a deadline, so a kernel or an adapter that hangs still leaves a report.
 */

#include <sys/random.h>
#include <unistd.h>

#include "child.h"
#include "doctor.h"
#include "facts.h"
#include "selftest.h"

#define DEFAULT_PORT	18636
#define MAX_CHECKS	32

/**
 * struct way - a transport to test
 * @path: with that transport
 * @doctor: the doctor's record, or NULL if it was not asked
 * @no_server: the result of asking for the server in vain, or NULL
 * @absent: why one of the hosts does not have the transport, or NULL
 * @obstacle: why no further check can run, or NULL
 */
struct way {
	struct path path;
	struct json_object *doctor;
	struct json_object *no_server;
	const char *absent;
	const char *obstacle;
};

/**
 * struct selftest - one run of the client
 * @terms: what all its trials have in common
 * @chosen: a bit for each of checks[] that was asked for; 0 for all
 * @ways: the transports
 * @nr_ways: their number
 * @hosts: the facts of each, as they were at first
 * @contact: the last way on which the server has answered, or NULL
 * @report: what is printed
 */
struct selftest {
	struct trial terms;
	uint32_t chosen;
	struct way ways[2];
	size_t nr_ways;
	struct json_object *hosts;
	struct way *contact;
	struct json_object *report;
};

static uint32_t parse_checks(char *text)
{
	const char *names[MAX_CHECKS] = {}, *name;
	uint32_t chosen = 0;

	for (size_t i = 1; checks[i].name; i++)
		names[i - 1] = checks[i].name;
	while ((name = strsep(&text, ",")))
		chosen |= 2U << parse_name("check", name, names);
	return chosen;
}

static unsigned int parse_time(const char *what, const char *text, unsigned int max_ms)
{
	unsigned int ms = parse_seconds(what, text);

	if (ms > max_ms)
		usage_error("%s must be at most %u seconds", what, max_ms / 1000);
	return ms;
}

/* Return: whether this is to be the server. */
static bool parse(struct selftest *test, int argc, char **argv)
{
	bool listen = false, for_client = false;
	struct trial *terms = &test->terms;
	int option;

	while ((option = next_option(argc, argv, "lm:P:T:W:" PATH_OPTIONS)) != -1) {
		for_client |= option != 'l' && option != 'P';
		if (option == 'l')
			listen = true;
		else if (option == 'm')
			test->chosen |= parse_checks(optarg);
		else if (option == 'P')
			terms->port = parse_number("-P", optarg, 2, UINT16_MAX);
		else if (option == 'T')
			terms->duration_ms = parse_time("-T", optarg, MAX_DURATION_MS);
		else if (option == 'W')
			terms->timeout_ms = parse_time("-W", optarg, MAX_TIMEOUT_MS);
		else
			path_option(&terms->path, option);
	}
	if (listen && for_client)
		usage_error("-l takes only -P: the client chooses the rest");
	return listen;
}

static struct json_object *read_facts(void *arg)
{
	struct trial *terms = arg;

	/* For the local address, which it finds even if it then fails. */
	close(path_try_open(&terms->path));
	return host_facts(&terms->path);
}

static struct json_object *local_facts(struct selftest *test)
{
	return child_call(read_facts, &test->terms, trial_limit_ms(&test->terms));
}

static struct json_object *result_new(const char *result, char *text)
{
	struct json_object *record = record_new();

	set_text(record, "result", text_of("%s", result));
	set_text(record, "text", text);
	return record;
}

static struct json_object *run_trial(struct selftest *test, struct way *way,
				     const struct check *check)
{
	struct trial trial = test->terms;
	struct json_object *record;

	trial.path = way->path;
	trial.check = check;
	record = child_call(trial_as_client, &trial, trial_limit_ms(&trial));
	if (get(record, "error"))
		return result_new(get_flag(record, "denied") ? "skipped" : "failed",
				  text_of("%s", get_text(record, "error")));
	if (get_flag(record, "answered"))
		test->contact = way;
	else
		way->obstacle = "the server does not answer";
	json_object_object_del(record, "answered");
	return record;
}

static struct json_object *ask_doctor(void *arg)
{
	return consult(arg);
}

/* Return: the doctor's last check of that name. */
static struct json_object *doctors_check(const struct way *way, const char *name)
{
	struct json_object *each, *found = NULL;

	for_each_item(each, get(way->doctor, "checks"))
		if (text_is(each, "name", name))
			found = each;
	return found;
}

static bool answers_pings(const struct way *way)
{
	return get_flag(doctors_check(way, "ping"), "ok");
}

/* The diagnosis does not say so if the doctor has found something else first. */
static bool has_fallen_back(const struct way *way)
{
	struct json_object *fallback = doctors_check(way, "fallback");

	return fallback && !get_flag(fallback, "ok");
}

/* Asking for a transport loads it, which only -t may do. */
static void examine(struct selftest *test, struct way *way)
{
	const char *name = path_transport(&way->path);
	bool asked_for = test->terms.path.preset;
	struct doctor doctor = {
		.path = way->path,
		.port = test->terms.port,
		.timeout_ms = test->terms.timeout_ms,
	};

	if (!asked_for && !transport_is_loaded(name)) {
		way->absent = text_of("rds_%s is not loaded on this host", name);
		return;
	}
	if (way->path.transport == RDS_TRANS_TCP && addr_is_local(&way->path.peer)) {
		way->absent = "within a host, what a TCP socket sends does not go over TCP";
		return;
	}
	way->doctor = child_call(ask_doctor, &doctor, trial_limit_ms(&test->terms));
	if (!asked_for &&
	    (has_found(way->doctor, NO_RDMA_DEVICE) || has_found(way->doctor, WRONG_NAMESPACE)))
		way->absent = get_text(way->doctor, "text");
}

static void find_server(struct selftest *test)
{
	struct json_object *result;
	struct way *way;

	for (way = test->ways; way < test->ways + test->nr_ways; way++) {
		if (!answers_pings(way) || has_found(way->doctor, MTU))
			continue;
		if (has_found(way->doctor, NO_SOCKET))
			result = result_new("failed",
					    text_of("nothing listens on port %u: %s there",
						    test->terms.port,
						    "run \"rdsctl selftest -l ADDRESS\""));
		else
			result = run_trial(test, way, checks);
		if (text_is(result, "result", "passed")) {
			copy_field(test->hosts, result, "peer");
			return;
		}
		way->no_server = result;
	}
}

static bool peer_lacks(const struct selftest *test, const struct way *way)
{
	struct json_object *peer = get(test->hosts, "peer"), *each;

	for_each_item(each, get(peer, "transports"))
		if (!strcmp(json_object_get_string(each), path_transport(&way->path)))
			return false;
	return peer;
}

static void add_result(struct selftest *test, const struct way *way, const char *name,
		       struct json_object *result)
{
	const char *outcome = get_text(result, "result");

	set_text(result, "transport", text_of("%s", path_transport(&way->path)));
	set_text(result, "name", text_of("%s", name));
	append(get(test->report, "checks"), result);
	set_number(test->report, outcome, get_number(test->report, outcome) + 1);
	if (!options.json)
		print_result(result);
}

/* These concern other programs, spare paths or the server; and a busy host explains a delay. */
static bool is_sound(struct json_object *doctor)
{
	static const enum finding harmless[] = {
		HEALTHY, CONGESTED, LOCAL_CONGESTION, NO_STANDBY, ENDPOINT_GONE, NO_SOCKET, DELAY,
	};

	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (has_found(doctor, harmless[i]))
			return true;
	return false;
}

static char *with(char *text, const char *more)
{
	return text_of("%s%s%s", text, *text ? "; " : "", more);
}

static struct json_object *doctors_result(const struct way *way)
{
	bool sound = is_sound(way->doctor) && !has_fallen_back(way);
	struct json_object *each, *result;
	char *text = "";

	if (get(way->doctor, "error"))
		return result_new("failed", text_of("%s", get_text(way->doctor, "error")));
	for_each_item(each, get(way->doctor, "checks")) {
		if (!get_flag(each, "ok"))
			text = with(text, text_of("%s%s: %s", sound ? "note " : "",
						  get_text(each, "name"), get_text(each, "text")));
		else if (sound && (text_is(each, "name", "connection") ||
				   text_is(each, "name", "mtu")))
			text = with(text, get_text(each, "text"));
	}
	if (!sound)
		text = text_of("%s. %s %s", text, get_text(way->doctor, "text"),
			       get_text(way->doctor, "remedy"));
	else if (!*text)
		text = text_of("the peer answers");
	result = result_new(sound ? "passed" : "failed", text);
	set(result, "doctor", json_object_get(way->doctor));
	return result;
}

static void test_way(struct selftest *test, struct way *way)
{
	bool asked_for = test->terms.path.preset;

	if (!way->absent && !asked_for && peer_lacks(test, way))
		way->absent = text_of("the peer has no rds_%s for its address",
				      path_transport(&way->path));
	if (way->absent) {
		add_result(test, way, "all", result_new("skipped", text_of("%s", way->absent)));
		return;
	}

	add_result(test, way, "doctor", doctors_result(way));
	if (!answers_pings(way) || has_found(way->doctor, MTU) || has_fallen_back(way)) {
		way->obstacle = "the path does not work";
	} else if (way->no_server) {
		add_result(test, way, checks->name, way->no_server);
		way->obstacle = "the server does not answer";
	}

	for (const struct check *check = checks + 1; check->name; check++)
		if (!test->chosen || test->chosen & 1U << (check - checks))
			add_result(test, way, check->name,
				   way->obstacle ?
				   result_new("skipped", text_of("%s", way->obstacle)) :
				   run_trial(test, way, check));
}

/* Keep of a host's counters only by how much they have risen; none if that is unknown. */
static void keep_rises(struct json_object *before, struct json_object *after)
{
	struct json_object *rises;
	struct json_object_iter each;
	uint64_t old;

	if (!get(before, "counters"))
		return;
	if (!get(after, "counters")) {
		json_object_object_del(before, "counters");
		return;
	}
	rises = record_new();
	json_object_object_foreachC(fields_at(after, "counters"), each) {
		old = get_number(get(before, "counters"), each.key);
		if (json_object_get_uint64(each.val) > old)
			set_number(rises, each.key, json_object_get_uint64(each.val) - old);
	}
	set(before, "counters", rises);
}

static int conclude(struct selftest *test)
{
	struct json_object *report = test->report, *last = NULL;
	int status = EXIT_SUCCESS;

	if (test->contact && !test->contact->obstacle)
		last = run_trial(test, test->contact, checks);
	if (last && !text_is(last, "result", "passed"))
		add_result(test, test->contact, checks->name, last);
	keep_rises(get(test->hosts, "peer"), get(last, "peer"));
	keep_rises(get(test->hosts, "local"), local_facts(test));

	if (get_number(report, "failed") || !get_number(report, "passed"))
		status = EXIT_NO;
	else if (get_number(report, "skipped"))
		status = EXIT_INCOMPLETE;
	set_text(report, "verdict",
		 text_of(status == EXIT_NO ? "failed" : status ? "incomplete" : "passed"));
	return status;
}

static void add_way(struct selftest *test, int transport)
{
	struct path path = test->terms.path;

	if (path.preset && path.transport != transport)
		return;
	path.transport = transport;
	path.preset = true;
	test->ways[test->nr_ways++].path = path;
}

static void start_report(struct selftest *test)
{
	test->report = record_new();
	test->hosts = record_new();
	set_text(test->report, "time", clock_text(0, true));
	set_text(test->report, "peer", addr_text(&test->terms.path.peer));
	set_number(test->report, "tos", test->terms.path.tos);
	set(test->report, "hosts", test->hosts);
	set(test->report, "checks", list_new());
	set_number(test->report, "passed", 0);
	set_number(test->report, "failed", 0);
	set_number(test->report, "skipped", 0);
	set(test->hosts, "local", local_facts(test));
}

static int run(struct selftest *test)
{
	uint64_t start = now_ns();
	struct way *way;
	int status;

	if (getrandom(&test->terms.run, sizeof(test->terms.run), 0) < 0)
		err(EXIT_ERROR, "cannot get random numbers");
	start_report(test);
	add_way(test, RDS_TRANS_IB);
	add_way(test, RDS_TRANS_TCP);
	for (way = test->ways; way < test->ways + test->nr_ways; way++)
		examine(test, way);
	find_server(test);
	if (!options.json)
		print_hosts(test->report);

	for (way = test->ways; way < test->ways + test->nr_ways; way++)
		test_way(test, way);
	status = conclude(test);
	set_number(test->report, "duration_ms", (now_ns() - start) / NS_PER_MS);
	if (options.json)
		print_json(test->report);
	else
		print_ending(test->report);
	return status;
}

int cmd_selftest(int argc, char **argv)
{
	struct selftest test = {
		.terms = { .port = DEFAULT_PORT, .duration_ms = 5000, .timeout_ms = 30000 },
	};
	struct trial *terms = &test.terms;

	if (parse(&test, argc, argv)) {
		terms->port = path_set_local(&terms->path, argc, argv) ?: terms->port;
		selftest_serve(terms->path, terms->port);
	}
	terms->port = path_set_peer(&terms->path, argc, argv) ?: terms->port;
	return run(&test);
}
