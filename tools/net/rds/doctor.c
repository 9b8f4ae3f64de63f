// SPDX-License-Identifier: GPL-2.0
/*
 * rdsctl doctor: do what an application would, step by step, and explain the
 * first step that fails. The steps within this host are here.
 */

#include <unistd.h>

#include "doctor.h"

/* Return: its record, for the figures that go with the text. */
struct json_object *check(struct doctor *doctor, const char *name, enum verdict verdict,
			  const char *format, ...)
{
	struct json_object *record = record_new();
	va_list args;

	set_text(record, "name", text_of("%s", name));
	set_flag(record, "ok", verdict != FAIL);
	set_flag(record, "notable", verdict == NOTE);
	va_start(args, format);
	set_text(record, "text", vtext_of(format, args));
	va_end(args);
	append(doctor->checks, record);
	return record;
}

/* Ask only a loaded transport, as the question would load it. */
static bool rdma_shuns_namespace(void)
{
	int fd, transport = RDS_TRANS_IB;
	bool shuns;

	if (!transport_is_loaded("rdma"))
		return false;
	fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	shuns = setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)) &&
		errno == EPROTOTYPE;
	close(fd);
	return shuns;
}

static const char *why_not_rdma(const struct path *path)
{
	if (path->preset || path->transport != RDS_TRANS_TCP || !transport_is_loaded("rdma"))
		return "";
	return rdma_shuns_namespace() ? ", as RDMA does not serve this namespace" :
					", as it is on no RDMA device";
}

/* One of them may be the device that has the local address. */
static void note_declined_devices(struct doctor *doctor)
{
	struct json_object *devices, *device;

	if (!nl_available())
		return;
	devices = nl_dump(RDS_CMD_DEVICE_GET, NULL);
	for_each_item(device, devices)
		if (get(device, "declined"))
			check(doctor, "device", NOTE, "%s is not used: %s",
			      get_text(device, "name"), get_text(device, "declined"));
	json_object_put(devices);
}

static enum finding explain_bind(struct doctor *doctor, int error)
{
	const struct path *path = &doctor->path;
	const char *local = addr_text(&path->local);

	if (error != EADDRNOTAVAIL && error != ENOPROTOOPT)
		errx(EXIT_ERROR, "cannot bind to %s: %s", local, strerror(error));

	if (!addr_is_local(&path->local) ||
	    (path->preset && path->transport == RDS_TRANS_TCP)) {
		check(doctor, "address", FAIL, "%s is not local", local);
		return NOT_LOCAL;
	}
	if (!transport_is_loaded("rdma")) {
		check(doctor, "transport", FAIL, "no loaded transport serves %s", local);
		return NO_TRANSPORT;
	}
	if (rdma_shuns_namespace()) {
		check(doctor, "transport", FAIL, "rds_rdma does not serve this namespace");
		return WRONG_NAMESPACE;
	}
	check(doctor, "address", FAIL, "%s is on no RDMA device", local);
	note_declined_devices(doctor);
	return NO_RDMA_DEVICE;
}

static enum finding explain_open(struct doctor *doctor, int error)
{
	switch (doctor->path.failed) {
	case STEP_ROUTE:
		check(doctor, "route", FAIL, "%s", strerror(error));
		return NO_ROUTE;
	case STEP_TRANSPORT:
		check(doctor, "transport", FAIL, "rds_%s %s", path_transport(&doctor->path),
		      error == EPROTOTYPE ? "does not serve this namespace" : "is not loaded");
		return error == EPROTOTYPE ? WRONG_NAMESPACE : NO_TRANSPORT;
	case STEP_BIND:
		return explain_bind(doctor, error);
	default:
		errx(exit_status_of(error), "cannot open an RDS socket: %s", strerror(error));
	}
}

static enum finding examine(struct doctor *doctor)
{
	struct path *path = &doctor->path;
	int fd = path_try_open(path), error = errno;

	if (fd < 0 && path->failed == STEP_SOCKET && error == EAFNOSUPPORT) {
		check(doctor, "module", FAIL, "rds is not loaded");
		return NOT_LOADED;
	}
	check(doctor, "module", OK, "rds is loaded%s",
	      nl_available() ? "" : ", but reports neither drops nor congestion");
	if (fd < 0)
		return explain_open(doctor, error);

	check(doctor, "address", OK, "%s uses %s%s", addr_text(&path->local),
	      path_transport(path), why_not_rdma(path));
	if (*why_not_rdma(path))
		note_declined_devices(doctor);
	doctor->fd = fd;
	return check_peer(doctor);
}

static struct json_object *record_of(const struct doctor *doctor, enum finding finding)
{
	struct json_object *record = path_record(&doctor->path);
	struct diagnosis diagnosis = diagnoses[finding];

	if (finding == FALLBACK && doctor->cause != HEALTHY) {
		diagnosis.problem = text_of("%s On its own path: %s", diagnosis.problem,
					    diagnoses[doctor->cause].problem);
		diagnosis.remedy = diagnoses[doctor->cause].remedy;
	}
	if (doctor->port)
		set_number(record, "port", doctor->port);
	set_text(record, "diagnosis", text_of("%s", diagnosis.name));
	copy_field(record, doctor->drop, "reason");
	set_text(record, "text", text_of("%s", diagnosis.problem));
	if (diagnosis.remedy)
		set_text(record, "remedy", text_of("%s", diagnosis.remedy));
	set(record, "works", doctor->works);
	set(record, "checks", doctor->checks);
	return record;
}

struct json_object *consult(struct doctor *doctor)
{
	doctor->checks = list_new();
	doctor->works = list_new();
	return record_of(doctor, examine(doctor));
}

bool has_found(struct json_object *report, enum finding finding)
{
	return text_is(report, "diagnosis", diagnoses[finding].name);
}

static void print_text(struct json_object *report)
{
	struct json_object *record;

	for_each_item(record, get(report, "checks")) {
		if (!get_flag(record, "ok"))
			print_colored(BAD, "FAIL");
		else if (get_flag(record, "notable"))
			print_colored(WARY, "note");
		else
			print_colored(GOOD, "ok  ");
		printf("  %-10s  %s\n", get_text(record, "name"), get_text(record, "text"));
	}
	putchar('\n');
	print_wrapped("Diagnosis: ", get_text(report, "text"));
	if (list_length(get(report, "works")))
		print_wrapped("Works:     ", list_text(get(report, "works"), ""));
	if (get(report, "remedy"))
		print_wrapped("Remedy:    ", get_text(report, "remedy"));
}

int cmd_doctor(int argc, char **argv)
{
	struct doctor doctor = { .timeout_ms = 5000 };
	struct json_object *report;
	int option;

	while ((option = next_option(argc, argv, "W:" PATH_OPTIONS)) != -1) {
		if (option == 'W')
			doctor.timeout_ms = parse_seconds("-W", optarg);
		else
			path_option(&doctor.path, option);
	}
	doctor.port = path_set_peer(&doctor.path, argc, argv);

	report = consult(&doctor);
	if (options.json)
		print_json(report);
	else
		print_text(report);
	return has_found(report, HEALTHY) ? EXIT_SUCCESS : EXIT_NO;
}
