// SPDX-License-Identifier: GPL-2.0
/* The text format of Prometheus, in which all samples of a metric stand together. */

#include <ctype.h>
#include <inttypes.h>

#include "netns.h"
#include "show.h"

#define DROP_PREFIX	"drop_"

/* A field of a record, in units of 1 / @scale. It has no sample where that is absent. */
struct metric {
	const char *name;
	const char *key;
	unsigned int scale;
	const char *help;
};

static const struct metric peer_metrics[] = {
	{ "up", "up", 1, "Whether a link to the peer is up." },
	{ "queued_datagrams", "queued_msgs", 1, "Datagrams that the peer has yet to acknowledge." },
	{ "queued_bytes", "queued_bytes", 1, "Payload that the peer has yet to acknowledge." },
	{ "held_datagrams", "held_msgs", 1, "Queued datagrams that wait for a full port." },
	{ "congested_ports", "nr_congested", 1, "Ports of the peer that want no more, up to 64." },
	{ "sent_datagrams_total", "tx_msgs", 1, "Datagrams sent to the peer." },
	{ "sent_bytes_total", "tx_bytes", 1, "Payload sent to the peer." },
	{ "received_datagrams_total", "rx_msgs", 1, "Datagrams received from the peer." },
	{ "received_bytes_total", "rx_bytes", 1, "Payload received from the peer." },
	{ "resent_datagrams_total", "resent_msgs", 1, "Datagrams sent again on a later link." },
	{ "retransmits_total", "retransmits", 1, "Packets that TCP sent again." },
	{ "reconnects_total", "reconnects", 1, "Links that opened, less the first of each lane." },
	{ "faults_total", "faults", 1, "Open links that ended by a failure." },
	{ "restarts_total", "restarts", 1, "Restarts of the peer that were noticed." },
	{ "restart_age_seconds", "restart_age_ms", 1000, "Time since a restart was last noticed." },
	{ "rtt_seconds", "rtt_us", 1000000, "Smoothed round-trip time of the slowest lane." },
	{ "mtu_bytes", "mtu", 1, "The largest IP packet over TCP; the path MTU over RDMA." },
	{ "queue_pair", "qpn", 1, "The number of the local queue pair." },
	{ "on_fallback", "on_fallback", 1, "Whether a lane is up on another path than its home." },
	{ "standby_paths", "standbys", 1, "Healthy standbys of the lane that has fewest." },
	{ "moves_total", "moves", 1, "Times that a lane changed its path." },
	{ "pause_seconds_total", "pause_us", 1000000, "For how long those moves held a lane up." },
};

static const struct metric move_metrics[] = {
	{ "pause_seconds", "pause_us", 1000000, "For how long the last move held its lane up." },
	{ "age_seconds", "age_ms", 1000, "Time since the last move." },
};

static const struct metric path_metrics[] = {
	{ "up", "up", 1, "Whether the path is a healthy standby, or is active and up." },
	{ "active", "active", 1, "Whether the lane is on this path." },
	{ "drained", "drained", 1, "Whether an operator has drained the path." },
	{ "rtt_seconds", "rtt_us", 1000000, "Smoothed round-trip time of the path." },
	{ "sent_datagrams_total", "tx_msgs", 1, "Datagrams sent on the path." },
	{ "sent_bytes_total", "tx_bytes", 1, "Payload sent on the path." },
	{ "received_datagrams_total", "rx_msgs", 1, "Datagrams received on the path." },
	{ "received_bytes_total", "rx_bytes", 1, "Payload received on the path." },
};

static void print_heading(const char *metric, const char *help)
{
	const char *last_word = strrchr(metric, '_');

	printf("# HELP %s %s\n# TYPE %s %s\n", metric, help, metric,
	       strcmp(last_word, "_total") ? "gauge" : "counter");
}

/* Return: a record of labels, to begin with that of the namespace. */
static struct json_object *labels_of(struct json_object *record)
{
	struct json_object *labels = record_new();

	copy_field(labels, record, "netns");
	return labels;
}

/* Takes over @labels. Their values are printable, so there is no newline to escape. */
static void print_sample(const char *metric, struct json_object *labels, uint64_t value,
			 unsigned int scale)
{
	struct json_object_iter each;
	char before = '{';

	fputs(metric, stdout);
	json_object_object_foreachC(labels, each) {
		printf("%c%s=\"", before, each.key);
		for (const char *c = get_text(labels, each.key); *c; c++)
			printf(strchr("\\\"", *c) ? "\\%c" : "%c", *c);
		putchar('"');
		before = ',';
	}
	fputs(before == ',' ? "} " : " ", stdout);
	if (scale == 1)
		printf("%" PRIu64 "\n", value);
	else
		printf("%.6f\n", (double)value / scale);
	json_object_put(labels);
}

/* Return: the length of @name less its unit, if it counts microseconds; else 0. */
static int microseconds_stem(const char *name)
{
	const char *last_word = strrchr(name, '_');

	return last_word && !strcmp(last_word, "_us") ? last_word - name : 0;
}

static void export_counter(const char *metric, struct json_object *counters)
{
	const char *name = get_text(list_item(counters, 0), "name");
	bool drops = !strncmp(name, DROP_PREFIX, strlen(DROP_PREFIX));
	char *help = text_of("The kernel's counter %s.", name);
	struct json_object *counter, *labels;

	print_heading(metric, drops ? "Links and attempts that have ended." : help);
	for_each_item(counter, counters) {
		labels = labels_of(counter);
		if (drops)
			set_text(labels, "reason",
				 text_of("%s", get_text(counter, "name") + strlen(DROP_PREFIX)));
		print_sample(metric, labels, get_number(counter, "value"),
			     microseconds_stem(name) ? 1000000 : 1);
	}
	free(help);
}

static void export_counters(struct json_object *counters)
{
	struct json_object *by_metric = record_new(), *counter;
	struct json_object_iter each;
	const char *name;
	char *metric;

	for_each_item(counter, counters) {
		name = get_text(counter, "name");
		if (!strncmp(name, DROP_PREFIX, strlen(DROP_PREFIX)))
			metric = text_of("rds_drops_total");
		else if (microseconds_stem(name))
			metric = text_of("rds_%.*s_seconds_total", microseconds_stem(name), name);
		else
			metric = text_of("rds_%s_total", name);
		for (char *c = metric; *c; c++)
			if (!isalnum(*c))
				*c = '_';
		append(list_at(by_metric, metric), json_object_get(counter));
		free(metric);
	}
	json_object_object_foreachC(by_metric, each)
		export_counter(each.key, each.val);
	json_object_put(by_metric);
}

/* Count the matches in @list, for each namespace. Takes over @labels. */
static void print_counts(const char *metric, struct json_object *labels,
			 struct json_object *list, const struct filter *filter)
{
	struct json_object *counts = record_new(), *record;
	struct json_object_iter each;
	const char *netns;

	/* Every series is there even when it is 0, so that an alert can rely on it. */
	if (options.all_netns) {
		json_object_object_foreachC(netns_all(), each)
			set_number(counts, each.key, 0);
	} else {
		set_number(counts, get_text(NULL, "netns"), 0);
	}
	for_each_item(record, list) {
		netns = get_text(record, "netns");
		if (filter_matches(filter, record))
			set_number(counts, netns, get_number(counts, netns) + 1);
	}

	json_object_object_foreachC(counts, each) {
		if (options.all_netns)
			set_text(labels, "netns", text_of("%s", each.key));
		print_sample(metric, json_object_get(labels), get_number(counts, each.key), 1);
	}
	json_object_put(counts);
	json_object_put(labels);
}

static void export_states(struct json_object *conns)
{
	struct json_object *labels;
	struct filter filter = {};

	print_heading("rds_connections", "Connections in each state.");
	for (const char * const *name = transport_names; *name; name++) {
		filter.transport = *name;
		for (unsigned int i = 0; **name && state_names[i]; i++) {
			filter.states = 1U << i;
			labels = record_new();
			set_text(labels, "transport", text_of("%s", *name));
			set_text(labels, "state", text_of("%s", state_names[i]));
			print_counts("rds_connections", labels, conns, &filter);
		}
	}
}

static struct json_object *peer_labels(struct json_object *conn)
{
	struct json_object *labels = labels_of(conn);

	set_text(labels, "local", address_text(conn, "local"));
	set_text(labels, "peer", address_text(conn, "peer"));
	copy_field(labels, conn, "transport");
	copy_field(labels, conn, "tos");
	return labels;
}

/* Takes over @labels. */
static void print_field(const char *name, const struct metric *metric,
			struct json_object *labels, struct json_object *record)
{
	if (get(record, metric->key))
		print_sample(name, labels, get_number(record, metric->key), metric->scale);
	else
		json_object_put(labels);
}

static void print_of_peer(const char *name, const struct metric *metric, struct json_object *conn)
{
	print_field(name, metric, peer_labels(conn), conn);
}

static void print_of_move(const char *name, const struct metric *metric, struct json_object *conn)
{
	struct json_object *labels = peer_labels(conn), *move = get(conn, "last_move");

	copy_field(labels, move, "reason");
	print_field(name, metric, labels, move);
}

static void print_of_paths(const char *name, const struct metric *metric, struct json_object *conn)
{
	struct json_object *path, *labels;

	for_each_item(path, get(conn, "paths")) {
		/* A lone path would only repeat the figures of its peer. */
		if (paths_of_lane(conn, get_number(path, "lane")) < 2)
			continue;
		set_flag(path, "active", text_is(path, "role", "active"));
		set_flag(path, "up", is_in_use(path) || text_is(path, "role", "standby"));

		labels = peer_labels(conn);
		copy_field(labels, path, "lane");
		set_text(labels, "path_local", address_text(path, "local"));
		set_text(labels, "path_peer", address_text(path, "peer"));
		set_text(labels, "path_transport", text_of("%s", get_text(path, "transport")));
		print_field(name, metric, labels, path);
	}
}

static void export_metric(const char *prefix, const struct metric *metric,
			  struct json_object *conns,
			  void (*print)(const char *name, const struct metric *metric,
					struct json_object *conn))
{
	char *name = text_of("%s_%s", prefix, metric->name);
	struct json_object *conn;

	print_heading(name, metric->help);
	/* A twin has the labels of its other half. */
	for_each_item(conn, conns)
		if (!get_flag(conn, "twin"))
			print(name, metric, conn);
	free(name);
}

/* A peer that was never reached, and that nobody sends to any more, is a typing error. */
static struct json_object *conns_that_matter(void)
{
	struct json_object *all = conn_list(NULL), *conns = list_new(), *conn;
	uint64_t queued;

	for_each_item(conn, all) {
		queued = get_number(conn, "unsent_msgs") + get_number(conn, "unacked_msgs");
		if (!queued && !get_flag(conn, "reached"))
			continue;
		set_number(conn, "up", text_is(conn, "state", "up"));
		set_number(conn, "queued_msgs", queued);
		set_number(conn, "queued_bytes",
			   get_number(conn, "unsent_bytes") + get_number(conn, "unacked_bytes"));
		set_number(conn, "nr_congested", list_length(get(conn, "congested_ports")));
		append(conns, json_object_get(conn));
	}
	json_object_put(all);
	add_paths(conns);
	return conns;
}

static void export_sockets(void)
{
	struct json_object *socks = nl_dump(RDS_CMD_SOCK_GET, NULL);

	print_heading("rds_sockets", "Open sockets.");
	print_counts("rds_sockets", record_new(), socks, &(struct filter){});
	print_heading("rds_sockets_congested", "Sockets whose port is congested.");
	print_counts("rds_sockets_congested", record_new(), socks,
		     &(struct filter){ .congested = true });
	json_object_put(socks);
}

static void export_devices(void)
{
	struct json_object *devices = nl_dump(RDS_CMD_DEVICE_GET, NULL), *device, *labels;

	print_heading("rds_device_links", "Links and attempts on each device.");
	for_each_item(device, devices) {
		if (get(device, "declined"))
			continue;
		labels = labels_of(device);
		set_text(labels, "device", text_of("%s", get_text(device, "name")));
		print_sample("rds_device_links", labels, get_number(device, "links"), 1);
	}
	json_object_put(devices);
}

static void export_endpoints(void)
{
	struct json_object *endpoints = nl_dump(RDS_CMD_ENDPOINT_GET, NULL), *endpoint, *labels;

	print_heading("rds_endpoint_present", "Whether the address of an endpoint is there.");
	for_each_item(endpoint, endpoints) {
		if (!list_length(get(endpoint, "transports")))
			continue;
		labels = labels_of(endpoint);
		set_text(labels, "local", address_text(endpoint, "local"));
		print_sample("rds_endpoint_present", labels, !get_flag(endpoint, "absent"), 1);
	}
	json_object_put(endpoints);
}

void export_metrics(struct json_object *counters, bool all)
{
	struct json_object *conns;

	export_counters(counters);
	if (!all)
		return;

	conns = conns_that_matter();
	export_states(conns);
	for (size_t i = 0; i < ARRAY_SIZE(peer_metrics); i++)
		export_metric("rds_peer", &peer_metrics[i], conns, print_of_peer);
	for (size_t i = 0; i < ARRAY_SIZE(move_metrics); i++)
		export_metric("rds_last_move", &move_metrics[i], conns, print_of_move);
	for (size_t i = 0; i < ARRAY_SIZE(path_metrics); i++)
		export_metric("rds_path", &path_metrics[i], conns, print_of_paths);
	json_object_put(conns);
	export_sockets();
	export_devices();
	if (nl_has_paths())
		export_endpoints();
}
