// SPDX-License-Identifier: GPL-2.0
/*
 * rdsctl sweep: ping many peers at once. Each has a socket of its own, as it
 * may need its own local address, and one ping out at a time.
 *
 * All connect together. Only then are they timed, and a few at a time, or the
 * figures would be those of this host's own queues.
 */

#include <sys/resource.h>
#include <unistd.h>

#include "diagnosis.h"
#include "peers.h"
#include "show.h"

/* A peer is slow if it takes STALL_US more than so many times the median. */
#define SLOW_FACTOR	4
/* Peers that are timed together; each LOOK_MS adds as many, lest slow ones block. */
#define WINDOW		4

/**
 * struct probe - the pings to one peer; the first only connects, and is not timed
 * @path: to the peer
 * @poll: its socket, which is -1 once the outcome is known
 * @sent_at: when the ping left that is out; else 0
 * @answers: so far
 * @min_us: of the timed ones
 * @max_us: likewise
 * @sum_us: likewise
 * @finding: the outcome
 * @drop: what explains that, or NULL
 */
struct probe {
	struct path *path;
	struct pollfd *poll;
	uint64_t sent_at;
	unsigned int answers;
	double min_us;
	double max_us;
	double sum_us;
	enum finding finding;
	struct json_object *drop;
};

struct sweep {
	struct peers peers;
	unsigned int count;
	size_t size;
	unsigned int timeout_ms;

	struct probe *probes;
	struct probe *end;
	struct pollfd *polls;
	size_t nr_out;
};

static const char headings[] = "PEER LOCAL TOS TRANSPORT ANSWERS MIN MEAN MAX DIAGNOSIS REASON";

static void parse(struct sweep *sweep, int argc, char **argv)
{
	const char *file = NULL;
	int option;

	while ((option = next_option(argc, argv, "c:f:s:W:" PATH_OPTIONS)) != -1) {
		if (option == 'c')
			sweep->count = parse_number("-c", optarg, 1, UINT16_MAX);
		else if (option == 'f' && file)
			usage_error("-f is given twice");
		else if (option == 'f')
			file = optarg;
		else if (option == 's')
			sweep->size = parse_size("-s", optarg, 0, MAX_SIZE);
		else if (option == 'W')
			sweep->timeout_ms = parse_seconds("-W", optarg);
		else
			path_option(&sweep->peers.model, option);
	}

	if (file)
		peers_read(&sweep->peers, file);
	else if (optind == argc)
		peers_add_connected(&sweep->peers);
	for (int i = optind; i < argc; i++)
		peers_add(&sweep->peers, argv[i]);
	if (!sweep->peers.count)
		errx(EXIT_NO, "there is no peer to ping");
}

static void take_back(struct sweep *sweep, struct probe *probe)
{
	sweep->nr_out -= !!probe->sent_at;
	probe->sent_at = 0;
}

static void finish(struct sweep *sweep, struct probe *probe, enum finding finding)
{
	close(probe->poll->fd);
	probe->poll->fd = -1;
	probe->finding = finding;
	take_back(sweep, probe);
}

static void send_ping(struct sweep *sweep, struct probe *probe)
{
	size_t size = probe->answers ? sweep->size : 0;

	probe->sent_at = now_ns();
	sweep->nr_out++;
	if (ping_send(probe->poll->fd, probe->path, size))
		return;
	if (errno != ENFILE && errno != ENETUNREACH)
		send_failed(probe->path, size);
	finish(sweep, probe, errno == ENFILE ? LIMIT : NO_ROUTE);
}

static void start(struct sweep *sweep, struct probe *probe)
{
	struct path *path = probe->path;
	bool unbound;

	*probe->poll = (struct pollfd){ .fd = path_try_open(path), .events = POLLIN };
	/* Without -I, each path has a local address of its own. */
	unbound = probe->poll->fd < 0 && path->failed == STEP_BIND && !sweep->peers.model.source;
	if (probe->poll->fd < 0 && path->failed == STEP_ROUTE && errno != EMFILE) {
		probe->finding = NO_ROUTE;
	} else if (unbound && !addr_is_local(&path->local)) {
		probe->finding = NOT_LOCAL;
	} else if (unbound && path->preset && path->transport == RDS_TRANS_IB) {
		probe->finding = NO_RDMA_DEVICE;
	} else {
		/* Any other failure would be every peer's, and this explains it. */
		if (probe->poll->fd < 0)
			probe->poll->fd = path_open(path);
		send_ping(sweep, probe);
	}
}

static void answered(struct sweep *sweep, struct probe *probe)
{
	double us = (now_ns() - probe->sent_at) / 1e3;

	take_back(sweep, probe);
	if (!probe->answers++)
		return;

	if (probe->answers == 2 || us < probe->min_us)
		probe->min_us = us;
	if (us > probe->max_us)
		probe->max_us = us;
	probe->sum_us += us;
	if (probe->answers > sweep->count)
		finish(sweep, probe, HEALTHY);
	else
		send_ping(sweep, probe);
}

static enum finding why_silent(const struct sweep *sweep, const struct probe *probe,
			       struct json_object *conn)
{
	/* The empty ping has passed, and the first large one has not. */
	if (probe->answers == 1 && sweep->size)
		return MTU;
	if (!nl_available())
		return UNKNOWN;
	return probe->answers && text_is(conn, "state", "up") ? DELAY : finding_of_silence(conn);
}

/* Return: a list of connections for each peer, under its address. */
static struct json_object *conns_by_peer(void)
{
	struct json_object *conns = nl_available() ? conn_list(NULL) : NULL, *conn;
	struct json_object *by_peer = record_new();
	char *peer;

	add_paths(conns);
	for_each_item(conn, conns) {
		peer = address_text(conn, "peer");
		append(list_at(by_peer, peer), json_object_get(conn));
		free(peer);
	}
	json_object_put(conns);
	return by_peer;
}

static void give_up_on_silent(struct sweep *sweep)
{
	struct json_object *by_peer = NULL, *conn;
	uint64_t now = now_ns(), waited_ms;
	char *peer;

	for (struct probe *probe = sweep->probes; probe < sweep->end; probe++) {
		waited_ms = (now - probe->sent_at) / NS_PER_MS;
		if (!probe->sent_at || (waited_ms < LOOK_MS && waited_ms < sweep->timeout_ms))
			continue;
		by_peer = by_peer ?: conns_by_peer();
		peer = addr_text(&probe->path->peer);
		conn = conn_of_path(get(by_peer, peer), probe->path);
		free(peer);
		if (waited_ms < sweep->timeout_ms && !is_hopeless(conn, waited_ms))
			continue;
		if (ping_take(probe->poll->fd, NULL)) {
			answered(sweep, probe);
			continue;
		}
		probe->drop = json_object_get(present_failure(conn));
		finish(sweep, probe, why_silent(sweep, probe, conn));
	}
	json_object_put(by_peer);
}

/* Await all answers. Meanwhile start to time the peers from @next on. */
static void await(struct sweep *sweep, struct probe *next)
{
	uint64_t looked_at = now_ns();
	size_t window = WINDOW;

	for (;;) {
		for (; next < sweep->end && sweep->nr_out < window; next++)
			if (next->poll->fd >= 0)
				send_ping(sweep, next);
		if (!sweep->nr_out)
			return;

		if (poll(sweep->polls, sweep->peers.count, LOOK_MS) < 0 && errno != EINTR)
			err(EXIT_ERROR, "cannot wait for answers");
		for (struct probe *probe = sweep->probes; probe < sweep->end; probe++)
			if (probe->poll->revents && ping_take(probe->poll->fd, NULL) &&
			    probe->sent_at)
				answered(sweep, probe);
		if (now_ns() - looked_at >= LOOK_MS * NS_PER_MS) {
			give_up_on_silent(sweep);
			looked_at = now_ns();
			window += WINDOW;
		}
	}
}

static void run(struct sweep *sweep)
{
	size_t count = sweep->peers.count;
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	sweep->probes = need(calloc(count, sizeof(*sweep->probes)));
	sweep->end = sweep->probes + count;
	sweep->polls = need(calloc(count, sizeof(*sweep->polls)));
	for (size_t i = 0; i < count; i++) {
		sweep->probes[i].path = &sweep->peers.paths[i];
		sweep->probes[i].poll = &sweep->polls[i];
		start(sweep, &sweep->probes[i]);
	}
	await(sweep, sweep->end);
	await(sweep, sweep->probes);
}

static int compare_reals(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

static void find_slow(struct sweep *sweep)
{
	double *means = need(calloc(sweep->peers.count, sizeof(*means))), limit;
	size_t count = 0;

	for (struct probe *probe = sweep->probes; probe < sweep->end; probe++)
		if (probe->finding == HEALTHY)
			means[count++] = probe->sum_us / sweep->count;
	qsort(means, count, sizeof(*means), compare_reals);
	limit = STALL_US + SLOW_FACTOR * means[count ? (count - 1) / 2 : 0];

	for (struct probe *probe = sweep->probes; probe < sweep->end; probe++)
		if (probe->finding == HEALTHY && probe->sum_us / sweep->count > limit)
			probe->finding = DELAY;
	free(means);
}

static struct json_object *record_of(const struct probe *probe)
{
	struct json_object *record = path_record(probe->path);

	set_text(record, "diagnosis", text_of("%s", diagnoses[probe->finding].name));
	copy_field(record, probe->drop, "reason");
	copy_field(record, probe->drop, "text");
	set_number(record, "received", probe->answers ? probe->answers - 1 : 0);
	if (probe->answers > 1) {
		set_real(record, "min_us", probe->min_us);
		set_real(record, "mean_us", probe->sum_us / (probe->answers - 1));
		set_real(record, "max_us", probe->max_us);
	}
	return record;
}

static void add_row(struct table *table, struct json_object *record)
{
	static const char * const times[] = { "min_us", "mean_us", "max_us" };
	bool healthy = text_is(record, "diagnosis", diagnoses[HEALTHY].name);

	if (healthy && options.brief)
		return;
	table_row(table);
	field_cell(table, record, "peer");
	field_cell(table, record, "local");
	field_cell(table, record, "tos");
	field_cell(table, record, "transport");
	field_cell(table, record, "received");
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		table_cell(table, PLAIN, get(record, times[i]) ?
			   delay_text(get_number(record, times[i])) : text_of("-"));
	table_cell(table, healthy ? GOOD : BAD, text_of("%s", get_text(record, "diagnosis")));
	field_cell(table, record, "text");
}

int cmd_sweep(int argc, char **argv)
{
	struct sweep sweep = { .count = 3, .timeout_ms = 5000 };
	struct json_object *records = list_new(), *record;
	struct table table;
	size_t healthy = 0;

	parse(&sweep, argc, argv);
	run(&sweep);
	find_slow(&sweep);
	for (struct probe *probe = sweep.probes; probe < sweep.end; probe++) {
		append(records, record_of(probe));
		healthy += probe->finding == HEALTHY;
	}

	if (options.json) {
		print_json(records);
	} else {
		table_start(&table, headings);
		for_each_item(record, records)
			add_row(&table, record);
		table_print(&table);
		printf("%zu of %zu healthy%s\n", healthy, sweep.peers.count,
		       healthy == sweep.peers.count ? "" : "; \"rdsctl doctor PEER\" says more");
	}
	return healthy == sweep.peers.count ? EXIT_SUCCESS : EXIT_NO;
}
