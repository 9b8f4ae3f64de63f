// SPDX-License-Identifier: GPL-2.0
/* The round trip and the rate, measured as by "rdsctl bench". They have no target to meet. */

#include "bench.h"
#include "selftest.h"

#define SMALL		64
#define BULK		65536

/* Return: the figures at the end that @measures, else NULL. */
static struct json_object *measure(struct trial *trial, bool measures, size_t size,
				   struct json_object *(*how)(const struct bench *bench))
{
	struct bench bench = {
		.command = "selftest",
		.path = trial->path,
		.port = trial->peer_ports[0],
		.size = size,
		.duration_ms = trial->duration_ms,
		.timeout_ms = trial->timeout_ms,
		.fd = trial->fds[0],
	};
	const union addr *to = &bench.path.peer;
	struct json_object *figures;
	ssize_t len;

	bench.path.peer = peer_socket(trial, 0);
	bench_prepare(&bench);
	meet(trial, "ready");
	if (measures) {
		figures = how(&bench);
		if (sendto(bench.fd, "", 0, 0, &to->sa, addr_len(to)) < 0)
			fail(trial, "cannot send: %s", strerror(errno));
		return figures;
	}
	while ((len = bench_serve_one(&bench)))
		if (len < 0 && errno != EINTR)
			fail(trial, "cannot receive: %s", strerror(errno));
	return NULL;
}

char *check_latency(struct trial *trial)
{
	struct json_object *figures = measure(trial, !trial->is_server, SMALL, bench_latency);

	if (!figures)
		return NULL;
	set_number(trial->result, "size", SMALL);
	set(trial->result, "latency", figures);
	return text_of("%s round trips of %d bytes: min %s, median %s, p99 %s, max %s us",
		       get_text(figures, "round_trips"), SMALL, get_text(figures, "min_us"),
		       get_text(figures, "median_us"), get_text(figures, "p99_us"),
		       get_text(figures, "max_us"));
}

char *check_rate(struct trial *trial)
{
	struct json_object *figures;
	uint64_t rates[2];

	for (unsigned int turn = 0; turn < 2; turn++) {
		figures = measure(trial, turn == trial->is_server, BULK, bench_stream);
		rates[turn] = get_number(figures, "bytes_per_s");
	}
	if (trial->is_server) {
		tell(trial, "rate", rates[1]);
		return NULL;
	}
	rates[1] = hear(trial, "rate");
	set_number(trial->result, "size", BULK);
	set_number(trial->result, "tx_bytes_per_s", rates[0]);
	set_number(trial->result, "rx_bytes_per_s", rates[1]);
	return text_of("%.1f MB/s to the peer and %.1f MB/s from it, in datagrams of %d bytes",
		       rates[0] / 1e6, rates[1] / 1e6, BULK);
}
