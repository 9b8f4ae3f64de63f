/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the doctor share. */
#ifndef RDSCTL_DOCTOR_H
#define RDSCTL_DOCTOR_H

#include "diagnosis.h"
#include "icmp.h"
#include "show.h"

/**
 * struct doctor - one examination
 * @path: to the peer
 * @port: of a service there, or 0
 * @timeout_ms: for each answer
 * @fd: its socket
 * @checks: what it has found so far
 * @works: what reaches the peer, where @path does not
 * @drop: the one that explains the finding, or NULL
 * @cause: what keeps a connection on its fallback; HEALTHY if that is not known
 * @conns: those between both addresses, at the last look; NULL without netlink
 * @conn: the one of them that @path takes, or NULL
 * @flapping: a link was seen up, just after others had failed
 * @payload_tried: the next is known
 * @ignores_payload: the peer answers only empty pings
 * @icmp_tried: @icmp is known
 * @icmp: NULL unless the peer answers ICMP echoes
 * @mtu_tried: the next two are known
 * @packet_size: of the link's largest IP packets; 0 without @icmp
 * @path_mtu: the largest that pass, if that is less; else 0
 */
struct doctor {
	struct path path;
	uint16_t port;
	unsigned int timeout_ms;
	int fd;

	struct json_object *checks;
	struct json_object *works;
	struct json_object *drop;
	enum finding cause;

	struct json_object *conns;
	struct json_object *conn;
	bool flapping;

	bool payload_tried;
	bool ignores_payload;
	bool icmp_tried;
	struct echoer *icmp;
	bool mtu_tried;
	unsigned int packet_size;
	unsigned int path_mtu;
};

enum verdict { FAIL, OK, NOTE };

/* doctor.c */
struct json_object *check(struct doctor *doctor, const char *name, enum verdict verdict,
			  const char *format, ...) __printf(4, 5);
/* Takes @doctor's path, port and timeout. Return: what "rdsctl -j doctor" prints. */
struct json_object *consult(struct doctor *doctor);
bool has_found(struct json_object *report, enum finding finding);

/* doctor_peer.c */
void look(struct doctor *doctor);
enum finding check_peer(struct doctor *doctor);

/* doctor_failover.c */
/* As look(), and the connections get their paths. */
void look_at_paths(struct doctor *doctor);
struct json_object *home_path(struct json_object *conn, uint64_t lane);
/* If @patient, wait for paths that are still coming up. */
enum finding check_failover(struct doctor *doctor, bool patient);

/* doctor_path.c */
bool ignores_payload(struct doctor *doctor);
bool answers_icmp(struct doctor *doctor);
bool swallows_packets(struct doctor *doctor);
/* For a link that carries pings, and for one that opens but does not. */
enum finding check_open_path(struct doctor *doctor);
enum finding check_stuck_path(struct doctor *doctor);

#endif
