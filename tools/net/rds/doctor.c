// SPDX-License-Identifier: GPL-2.0
/*
 * rdsctl doctor: do what an application would, step by step, and explain the
 * first step that fails. It sends one ping, and needs no privilege.
 */

#include <unistd.h>

#include "diagnosis.h"
#include "path.h"
#include "show.h"

/* How often the connection is looked at while the ping is out. */
#define LOOK_MS		250

struct doctor {
	struct path path;
	unsigned int timeout_ms;
	struct json_object *checks;
	struct json_object *drop;	/* the one that explains the finding */
	struct filter local;
	struct filter conn;
};

static __printf(4, 5) void check(struct doctor *doctor, const char *name, bool ok,
				 const char *format, ...)
{
	struct json_object *record = record_new();
	va_list args;

	set_text(record, "name", text_of("%s", name));
	set_flag(record, "ok", ok);
	va_start(args, format);
	set_text(record, "text", vtext_of(format, args));
	va_end(args);
	append(doctor->checks, record);
}

static bool has_rdma(void)
{
	return !access("/sys/module/rds_rdma", F_OK);
}

/* Ask only a loaded transport, as the question would load it. */
static bool rdma_shuns_namespace(void)
{
	int fd, transport = RDS_TRANS_IB;
	bool shuns;

	if (!has_rdma())
		return false;
	fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	shuns = setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)) &&
		errno == EPROTOTYPE;
	close(fd);
	return shuns;
}

static const char *why_not_rdma(const struct path *path)
{
	if (path->preset || path->transport != RDS_TRANS_TCP || !has_rdma())
		return "";
	return rdma_shuns_namespace() ? ", as RDMA does not serve this namespace" :
					", as it is on no RDMA device";
}

static enum finding explain_bind(struct doctor *doctor, int error)
{
	const struct path *path = &doctor->path;
	const char *local = addr_text(&path->local);

	if (error != EADDRNOTAVAIL && error != ENOPROTOOPT)
		errx(EXIT_ERROR, "cannot bind to %s: %s", local, strerror(error));

	if (!addr_is_local(&path->local) ||
	    (path->preset && path->transport == RDS_TRANS_TCP)) {
		check(doctor, "address", false, "%s is not local", local);
		return NOT_LOCAL;
	}
	if (!has_rdma()) {
		check(doctor, "transport", false, "no loaded transport serves %s", local);
		return NO_TRANSPORT;
	}
	if (rdma_shuns_namespace()) {
		check(doctor, "transport", false, "rds_rdma does not serve this namespace");
		return WRONG_NAMESPACE;
	}
	check(doctor, "address", false, "%s is on no RDMA device", local);
	return NO_RDMA_DEVICE;
}

static enum finding explain_open(struct doctor *doctor, int error)
{
	switch (doctor->path.failed) {
	case STEP_ROUTE:
		check(doctor, "route", false, "%s", strerror(error));
		return NO_ROUTE;
	case STEP_TRANSPORT:
		check(doctor, "transport", false, "rds_%s %s", path_transport(&doctor->path),
		      error == EPROTOTYPE ? "does not serve this namespace" : "is not loaded");
		return error == EPROTOTYPE ? WRONG_NAMESPACE : NO_TRANSPORT;
	case STEP_BIND:
		return explain_bind(doctor, error);
	default:
		errx(error == EPERM || error == EACCES ? EXIT_DENIED : EXIT_ERROR,
		     "cannot open an RDS socket: %s", strerror(error));
	}
}

/* The connections of both addresses; our ping takes the one with its TOS. */
static void set_filters(struct doctor *doctor)
{
	const struct path *path = &doctor->path;

	prefix_parse(&doctor->local.local, addr_text(&path->local));
	doctor->conn = doctor->local;
	prefix_parse(&doctor->conn.peer, addr_text(&path->peer));
}

static struct json_object *find_ours(const struct doctor *doctor, struct json_object *conns)
{
	struct json_object *conn;

	for_each_item(conn, conns)
		if (text_is(conn, "transport", path_transport(&doctor->path)) &&
		    get_number(conn, "tos") == doctor->path.tos && !get_flag(conn, "twin"))
			return conn;
	return NULL;
}

/* Return: the newest drop that was a failure, if it is no older than @ms. */
static struct json_object *last_failure(struct json_object *conn, uint64_t ms)
{
	struct json_object *drop;

	for_each_item(drop, get(conn, "drops"))
		if (finding_of_reason(get_text(drop, "reason")) != HEALTHY)
			return get_number(drop, "age_ms") <= ms ? drop : NULL;
	return NULL;
}

/* Has the peer given an answer, since our ping, that waiting will not change? */
static bool is_settled(const struct doctor *doctor, uint64_t waited_ms)
{
	struct json_object *conns = conn_list(&doctor->conn), *drop;
	bool settled;

	drop = last_failure(find_ours(doctor, conns), waited_ms);
	settled = text_is(drop, "reason", "version") || text_is(drop, "reason", "no_listener");
	json_object_put(conns);
	return settled;
}

static bool await_pong(struct doctor *doctor, int fd, uint64_t start)
{
	uint64_t waited_ms;

	do {
		if (ping_wait(fd, LOOK_MS)) {
			check(doctor, "ping", true, "answered after %.3f ms",
			      (now_ns() - start) / 1e6);
			return true;
		}
		waited_ms = (now_ns() - start) / 1000000;
	} while (waited_ms < doctor->timeout_ms &&
		 !(nl_available() && is_settled(doctor, waited_ms)));

	check(doctor, "ping", false, "no answer after %.1f s", waited_ms / 1e3);
	return false;
}

static enum finding check_congestion(struct doctor *doctor, struct json_object *conns)
{
	struct filter congested = doctor->local;
	struct json_object *conn, *socks, *sock;
	enum finding finding = HEALTHY;

	congested.congested = true;
	socks = sock_list(&congested);
	for_each_item(sock, socks) {
		check(doctor, "congestion", false, "local port %s has %s unread; its process: %s",
		      get_text(sock, "local_port"),
		      size_text(get_number(sock, "recv_bytes")), owners_text(sock));
		finding = LOCAL_CONGESTION;
	}
	for_each_item(conn, conns) {
		if (!list_length(get(conn, "congested_ports")))
			continue;
		check(doctor, "congestion", false, "at the peer, on port %s",
		      list_text(get(conn, "congested_ports"), ""));
		return CONGESTED;
	}
	if (finding == HEALTHY)
		check(doctor, "congestion", true, "none at either end");
	return finding;
}

static void check_up(struct doctor *doctor, struct json_object *conn)
{
	check(doctor, "connection", true, "up%s%s%s%s; extensions: %s; reconnects: %s",
	      get(conn, "device") ? " on " : "",
	      get(conn, "device") ? get_text(conn, "device") : "",
	      get(conn, "version") ? ", version " : "",
	      get(conn, "version") ? get_text(conn, "version") : "",
	      list_text(get(conn, "extensions"), "none"), get_text(conn, "reconnects"));
}

static enum finding check_down(struct doctor *doctor, struct json_object *conn)
{
	uint64_t down_ms = get_number(conn, "down_ms");
	struct json_object *drop;

	/* What came before its last link is over; the clocks differ by a tick. */
	drop = last_failure(conn, down_ms + LOOK_MS);
	doctor->drop = drop;
	if (!drop) {
		check(doctor, "connection", false, "%s, and without a link for %s",
		      get_text(conn, "state"), duration_text(down_ms));
		return UNREACHABLE;
	}
	check(doctor, "connection", false, "%s: %s (%s)", get_text(conn, "state"),
	      get_text(drop, "reason"), get_text(drop, "text"));
	return finding_of_reason(get_text(drop, "reason"));
}

static enum finding check_connection(struct doctor *doctor, bool answered)
{
	struct json_object *conns = conn_list(&doctor->conn);
	struct json_object *conn = find_ours(doctor, conns);
	enum finding finding;

	if (text_is(conn, "state", "up"))
		check_up(doctor, conn);
	else if (conn && !answered)
		return check_down(doctor, conn);

	finding = check_congestion(doctor, conns);
	return finding == HEALTHY && !answered ? NO_ANSWER : finding;
}

static enum finding check_peer(struct doctor *doctor, int fd)
{
	uint64_t start = now_ns();
	bool answered;

	if (!ping_send(fd, &doctor->path)) {
		if (errno == ENETUNREACH) {
			check(doctor, "route", false,
			      "a loopback address reaches only this host; choose another with -I");
			return NO_ROUTE;
		}
		if (errno != ENFILE)
			err(EXIT_ERROR, "cannot send to the peer");
		check(doctor, "ping", false, "no room for another connection");
		return LIMIT;
	}
	answered = await_pong(doctor, fd, start);
	if (!nl_available())
		return answered ? HEALTHY : UNKNOWN;
	return check_connection(doctor, answered);
}

static enum finding examine(struct doctor *doctor)
{
	struct path *path = &doctor->path;
	int fd = path_try_open(path), error = errno;

	if (fd < 0 && path->failed == STEP_SOCKET && error == EAFNOSUPPORT) {
		check(doctor, "module", false, "rds is not loaded");
		return NOT_LOADED;
	}
	check(doctor, "module", true, "rds is loaded%s",
	      nl_available() ? "" : ", but reports neither drops nor congestion");
	if (fd < 0)
		return explain_open(doctor, error);

	check(doctor, "address", true, "%s uses %s%s", addr_text(&path->local),
	      path_transport(path), why_not_rdma(path));
	set_filters(doctor);
	return check_peer(doctor, fd);
}

static void print_text(const struct doctor *doctor, const struct diagnosis *diagnosis)
{
	struct json_object *record;
	bool ok;

	for_each_item(record, doctor->checks) {
		ok = get_flag(record, "ok");
		print_colored(ok ? GOOD : BAD, ok ? "ok  " : "FAIL");
		printf("  %-10s  %s\n", get_text(record, "name"), get_text(record, "text"));
	}
	putchar('\n');
	print_wrapped("Diagnosis: ", diagnosis->problem);
	if (diagnosis->remedy)
		print_wrapped("Remedy:    ", diagnosis->remedy);
}

static void print_record(const struct doctor *doctor, const struct diagnosis *diagnosis)
{
	struct json_object *record = path_record(&doctor->path);

	set_text(record, "diagnosis", text_of("%s", diagnosis->name));
	copy_field(record, doctor->drop, "reason");
	set_text(record, "text", text_of("%s", diagnosis->problem));
	if (diagnosis->remedy)
		set_text(record, "remedy", text_of("%s", diagnosis->remedy));
	set(record, "checks", doctor->checks);
	print_json(record);
}

int cmd_doctor(int argc, char **argv)
{
	struct doctor doctor = { .timeout_ms = 5000, .checks = list_new() };
	enum finding finding;
	int option;

	while ((option = next_option(argc, argv, "W:" PATH_OPTIONS)) != -1) {
		if (option == 'W')
			doctor.timeout_ms = parse_seconds("-W", optarg);
		else
			path_option(&doctor.path, option);
	}
	path_set_peer(&doctor.path, argc, argv);

	finding = examine(&doctor);
	if (options.json)
		print_record(&doctor, &diagnoses[finding]);
	else
		print_text(&doctor, &diagnoses[finding]);
	return finding == HEALTHY ? EXIT_SUCCESS : EXIT_NO;
}
