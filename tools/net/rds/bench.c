// SPDX-License-Identifier: GPL-2.0
/*
 * rdsctl bench: round trips and a one-way stream, against "rdsctl bench -l".
 *
 * The first byte of a datagram says what to do with it. The server keeps no
 * state: RDS delivers in order, so the echo of a datagram that follows a
 * stream shows that all of the stream has been read.
 */

#include <inttypes.h>
#include <unistd.h>

#include "bench.h"

#define DEFAULT_PORT	18635
#define MAX_SAMPLES	4000000

enum { ECHO = 'E', REPLY = 'R', DISCARD = 'D' };
enum { LATENCY = 1, STREAM = 2 };

static char data[MAX_SIZE];

static void parse(struct bench *bench, int argc, char **argv)
{
	static const char * const modes[] = { "latency", "stream", NULL };
	int option;

	while ((option = next_option(argc, argv, "lm:P:s:T:W:" PATH_OPTIONS)) != -1) {
		if (option == 'l')
			bench->listen = true;
		else if (option == 'm')
			bench->modes = 1 << parse_name("mode", optarg, modes);
		else if (option == 'P')
			bench->port = parse_number("-P", optarg, 2, UINT16_MAX);
		else if (option == 's')
			bench->size = parse_size("-s", optarg, 1, MAX_SIZE);
		else if (option == 'T')
			bench->duration_ms = parse_seconds("-T", optarg);
		else if (option == 'W')
			bench->timeout_ms = parse_seconds("-W", optarg);
		else
			path_option(&bench->path, option);
	}
}

static void set_timeout(int fd, int name, unsigned int ms)
{
	struct timeval limit = { .tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000 };

	if (setsockopt(fd, SOL_SOCKET, name, &limit, sizeof(limit)))
		err(EXIT_ERROR, "cannot set a timeout");
}

void bench_prepare(const struct bench *bench)
{
	make_room(bench->fd);
	set_timeout(bench->fd, SO_SNDTIMEO, bench->timeout_ms);
	set_timeout(bench->fd, SO_RCVTIMEO, bench->timeout_ms);
}

static void open_server(struct bench *bench)
{
	bench->fd = path_open(&bench->path);
	make_room(bench->fd);
	set_timeout(bench->fd, SO_SNDTIMEO, 1000);
}

static void reply(struct bench *bench, const union addr *to, size_t len)
{
	int error;

	data[0] = REPLY;
	if (sendto(bench->fd, data, len, 0, &to->sa, addr_len(to)) >= 0)
		return;

	/* A client that has vanished or does not read must not block it for good. */
	error = errno;
	if (error == ETIMEDOUT || error == EAGAIN) {
		close(bench->fd);
		open_server(bench);
	}
	warnx("cannot answer with %zu bytes: %s", len, strerror(error));
}

ssize_t bench_serve_one(struct bench *bench)
{
	union addr from;
	socklen_t from_len = sizeof(from);
	ssize_t len = recvfrom(bench->fd, data, sizeof(data), 0, &from.sa, &from_len);

	if (len > 0 && data[0] == ECHO)
		reply(bench, &from, len);
	return len;
}

static noreturn void serve(struct bench *bench)
{
	struct json_object *record;

	addr_set_port(&bench->path.local, bench->port);
	open_server(bench);

	record = path_record(&bench->path);
	set_number(record, "port", bench->port);
	if (options.json)
		print_json(record);
	else
		printf("listening on %s port %u over %s\n", get_text(record, "local"),
		       bench->port, get_text(record, "transport"));
	flush_output();

	for (;;)
		if (bench_serve_one(bench) < 0 && errno != EINTR)
			err(EXIT_ERROR, "cannot receive");
}

static noreturn void give_up(const struct bench *bench, const char *step)
{
	if (errno == EMSGSIZE)
		send_failed(&bench->path, bench->size);
	if (errno != EAGAIN && errno != ETIMEDOUT)
		err(EXIT_ERROR, "cannot %s", step);
	errx(EXIT_NO, "no answer from port %u of %s: does \"rdsctl %s -l\" run there?",
	     bench->port, addr_text(&bench->path.peer), bench->command);
}

static void transmit(const struct bench *bench, char kind, size_t len)
{
	const union addr *to = &bench->path.peer;

	data[0] = kind;
	while (sendto(bench->fd, data, len, 0, &to->sa, addr_len(to)) < 0)
		if (errno != EINTR)
			give_up(bench, "send");
}

static void round_trip(const struct bench *bench, size_t len)
{
	ssize_t got;

	transmit(bench, ECHO, len);
	while ((got = recv(bench->fd, data, sizeof(data), 0)) < 0)
		if (errno != EINTR)
			give_up(bench, "receive");
	if ((size_t)got != len || data[0] != REPLY)
		errx(EXIT_ERROR, "the answer is not that of \"rdsctl %s -l\"", bench->command);
}

static int compare_floats(const void *a, const void *b)
{
	float x = *(const float *)a, y = *(const float *)b;

	return (x > y) - (x < y);
}

struct json_object *bench_latency(const struct bench *bench)
{
	uint64_t now = now_ns(), end = now + bench->duration_ms * UINT64_C(1000000);
	float *us = need(calloc(MAX_SAMPLES, sizeof(*us)));
	struct json_object *result = record_new();
	size_t count = 0;
	uint64_t start;

	do {
		start = now;
		round_trip(bench, bench->size);
		now = now_ns();
		us[count++] = (now - start) / 1e3;
	} while (now < end && count < MAX_SAMPLES);

	qsort(us, count, sizeof(*us), compare_floats);
	set_number(result, "round_trips", count);
	set_real(result, "min_us", us[0]);
	set_real(result, "median_us", us[count / 2]);
	set_real(result, "p99_us", us[count * 99 / 100]);
	set_real(result, "max_us", us[count - 1]);
	free(us);
	return result;
}

struct json_object *bench_stream(const struct bench *bench)
{
	uint64_t start = now_ns(), end = start + bench->duration_ms * UINT64_C(1000000);
	struct json_object *result = record_new();
	uint64_t count = 0;
	double seconds;

	do {
		transmit(bench, DISCARD, bench->size);
		count++;
	} while (now_ns() < end);
	round_trip(bench, 1);
	seconds = (now_ns() - start) / 1e9;

	set_number(result, "datagrams", count);
	set_real(result, "datagrams_per_s", count / seconds);
	set_number(result, "bytes_per_s", count * bench->size / seconds);
	return result;
}

static void print_results(struct json_object *record)
{
	struct json_object *latency = get(record, "latency"), *stream = get(record, "stream");

	printf("%s -> %s over %s, datagrams of %s bytes\n", get_text(record, "local"),
	       get_text(record, "peer"), get_text(record, "transport"),
	       get_text(record, "size"));
	if (latency)
		printf("latency: %s round trips; min %s, median %s, p99 %s, max %s us\n",
		       get_text(latency, "round_trips"), get_text(latency, "min_us"),
		       get_text(latency, "median_us"), get_text(latency, "p99_us"),
		       get_text(latency, "max_us"));
	if (stream)
		printf("stream:  %s datagrams; %s a second, %.2f MB/s\n",
		       get_text(stream, "datagrams"), get_text(stream, "datagrams_per_s"),
		       get_number(stream, "bytes_per_s") / 1e6);
}

static int measure(struct bench *bench)
{
	struct json_object *record;

	addr_set_port(&bench->path.peer, bench->port);
	bench->fd = path_open(&bench->path);
	bench_prepare(bench);
	/* Connecting is no part of the figures. */
	round_trip(bench, 1);

	record = path_record(&bench->path);
	set_number(record, "size", bench->size);
	if (bench->modes & LATENCY)
		set(record, "latency", bench_latency(bench));
	if (bench->modes & STREAM)
		set(record, "stream", bench_stream(bench));

	if (options.json)
		print_json(record);
	else
		print_results(record);
	return EXIT_SUCCESS;
}

int cmd_bench(int argc, char **argv)
{
	struct bench bench = {
		.command = "bench",
		.port = DEFAULT_PORT,
		.modes = LATENCY | STREAM,
		.size = 64,
		.duration_ms = 3000,
		.timeout_ms = 10000,
	};

	parse(&bench, argc, argv);
	if (!bench.listen) {
		bench.port = path_set_peer(&bench.path, argc, argv) ?: bench.port;
		return measure(&bench);
	}
	bench.port = path_set_local(&bench.path, argc, argv) ?: bench.port;
	serve(&bench);
}
