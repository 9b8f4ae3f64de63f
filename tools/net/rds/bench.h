/* SPDX-License-Identifier: GPL-2.0 */
/* Measuring round trips and a stream. A failure ends the program. */
#ifndef RDSCTL_BENCH_H
#define RDSCTL_BENCH_H

#include "path.h"

/**
 * struct bench - one end of a measurement
 * @command: the one that runs at the other end, for messages
 * @path: its peer has the server's port
 * @port: that port
 * @listen: this is the server
 * @modes: what to measure
 * @size: of each datagram
 * @duration_ms: of each measurement
 * @timeout_ms: for each step of it
 * @fd: the socket
 */
struct bench {
	const char *command;
	struct path path;
	uint16_t port;
	bool listen;
	unsigned int modes;
	size_t size;
	unsigned int duration_ms;
	unsigned int timeout_ms;
	int fd;
};

/* Give the socket its buffers and the timeout. */
void bench_prepare(const struct bench *bench);
/* Wait for a datagram, and answer it if it asks for that. Return: as recv(). */
ssize_t bench_serve_one(struct bench *bench);
struct json_object *bench_latency(const struct bench *bench);
struct json_object *bench_stream(const struct bench *bench);

#endif
