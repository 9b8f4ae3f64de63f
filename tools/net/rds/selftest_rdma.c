// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA operations, started by each end in turn.
 *
 * Regions are use-once, and are registered as their cookie is sent, since that alone works on
 * bounce buffers and on mainline. They lie in a mapping that has nothing but test data, and so
 * do the local ends of operations: mainline lets a peer reach whole pages.
 */

#include <inttypes.h>
#include <sys/mman.h>

#include "facts.h"
#include "netlink.h"
#include "selftest.h"

#include <linux/rds_ext.h>

/* A multiple of any page size, so that the largest region takes the fewest pages. */
#define MARGIN		65536
/* So many bytes on either side of a range must stay as they are. */
#define GUARD		64
#define MAX_OFFSET	4096
#define ELEMENTS	3
#define ATOMIC_ROUNDS	8
#define PROBE_SIZE	64

static const size_t first_sizes[] = { 1, 7, 256, 4095, 4096, 4097, 65537, MAX_SIZE };

static uint8_t expected[GUARD + MAX_SIZE + GUARD];

/**
 * struct range - the bytes of one operation, at either end
 * @bytes: in the test's mapping
 * @len: their number
 * @key: of the pattern that they and their guards have before; the next is that of the payload
 */
struct range {
	uint8_t *bytes;
	size_t len;
	uint64_t key;
};

static const char *status_text(int status)
{
	static const char * const names[] = {
		[RDS_RDMA_SUCCESS] = "RDS_RDMA_SUCCESS",
		[RDS_RDMA_REMOTE_ERROR] = "RDS_RDMA_REMOTE_ERROR",
		[RDS_RDMA_CANCELED] = "RDS_RDMA_CANCELED",
		[RDS_RDMA_DROPPED] = "RDS_RDMA_DROPPED",
		[RDS_RDMA_OTHER_ERROR] = "RDS_RDMA_OTHER_ERROR",
	};

	return (size_t)status < ARRAY_SIZE(names) ? names[status] : "an unknown status";
}

static struct range range_new(size_t offset, size_t len, uint64_t key)
{
	static uint8_t *mapping;

	if (!mapping)
		mapping = mmap(NULL, MARGIN + MAX_SIZE + MARGIN, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mapping == MAP_FAILED)
		need(NULL);
	pattern_fill(mapping + MARGIN + offset - GUARD, GUARD + len + GUARD, key);
	return (struct range){ mapping + MARGIN + offset, len, key };
}

/* @payload is what must be there now; NULL for what was there before. */
static void verify(struct trial *trial, const struct range *range, const void *payload,
		   const char *what)
{
	size_t len = GUARD + range->len + GUARD, at;
	const uint8_t *found = range->bytes - GUARD;

	pattern_fill(expected, len, range->key);
	if (payload)
		memcpy(expected + GUARD, payload, range->len);
	at = first_difference(found, expected, len);
	if (at < len)
		fail(trial, "after %s of %zu bytes, byte %zd is 0x%02x, not 0x%02x", what,
		     range->len, (ssize_t)at - GUARD, found[at], expected[at]);
}

/* Skip the check if @error tells of something that the host lacks, or does not allow. */
static void sent_or_stop(struct trial *trial, int error, const char *what, size_t len)
{
	if (error == EOPNOTSUPP || error == ENODEV)
		skip(trial, "%s is not supported by this adapter, transport or RDS", what);
	if (error == EPERM || error == EDQUOT)
		skip(trial, "%s exceeds a limit on pinned memory: %s", what, strerror(error));
	if (error == EMSGSIZE)
		skip(trial, "%s of %zu bytes is too large for the adapter; smaller ones work", what,
		     len);
	if (error)
		fail(trial, "%s of %zu bytes fails: %s", what, len, strerror(error));
}

static rds_rdma_cookie_t region_offer(struct trial *trial, const struct range *range,
				      uint64_t flags)
{
	rds_rdma_cookie_t cookie = 0;
	struct rds_get_mr_args args = {
		.vec = { (uintptr_t)range->bytes, range->len },
		.cookie_addr = (uintptr_t)&cookie,
		.flags = RDS_RDMA_USE_ONCE | flags,
	};
	struct control control = { RDS_CMSG_RDMA_MAP, &args, sizeof(args) };

	sent_or_stop(trial, send_message(trial, message_new(trial->seed, "region"), &control),
		     "a region", range->len);
	return cookie;
}

static rds_rdma_cookie_t region_take(struct trial *trial)
{
	struct json_object *message = hear_message(trial, "region");
	rds_rdma_cookie_t cookie = get_number(message, "cookie");

	json_object_put(message);
	if (!cookie)
		fail(trial, "a datagram has lost its cookie");
	return cookie;
}

/* With a @cookie of 0, wait until the regions that are used up are dead. */
static void region_free(struct trial *trial, rds_rdma_cookie_t cookie)
{
	struct rds_free_mr_args args = { cookie, RDS_RDMA_INVALIDATE };

	if (setsockopt(trial->fds[CONTROL], SOL_RDS, RDS_FREE_MR, &args, sizeof(args)))
		fail(trial, "cannot free a region: %s", strerror(errno));
}

/* The message "moved" follows it. Return: its status. */
static int transfer(struct trial *trial, const struct range *range, rds_rdma_cookie_t cookie,
		    size_t offset, bool write)
{
	size_t count = range->len < ELEMENTS ? 1 : ELEMENTS, part = range->len / count;
	struct rds_iovec local[ELEMENTS];
	struct rds_rdma_args args = {
		.cookie = cookie,
		.remote_vec = { offset, range->len },
		.local_vec_addr = (uintptr_t)local,
		.nr_local = count,
		.flags = RDS_RDMA_NOTIFY_ME | (write ? RDS_RDMA_READWRITE : RDS_RDMA_FENCE),
	};
	struct control control = { RDS_CMSG_RDMA_ARGS, &args, sizeof(args) };

	for (size_t i = 0; i < count; i++)
		local[i] = (struct rds_iovec){
			(uintptr_t)range->bytes + i * part,
			i < count - 1 ? part : range->len - i * part,
		};
	sent_or_stop(trial, send_message(trial, message_new(trial->seed, "moved"), &control),
		     write ? "a write" : "a read", range->len);
	return await_status(trial);
}

static void transfer_once(struct trial *trial, size_t len, uint64_t key, bool write, bool starts)
{
	size_t offset = len > MAX_SIZE - MAX_OFFSET ? 0 : scramble(key + starts) % MAX_OFFSET;
	const char *what = write ? "a write" : "a read";
	struct range range = range_new(offset, len, key);
	static uint8_t payload[MAX_SIZE];
	int status;

	pattern_fill(payload, len, key + 1);
	if (starts == write)
		memcpy(range.bytes, payload, len);
	if (starts) {
		status = transfer(trial, &range, region_take(trial), 0, write);
		if (status != RDS_RDMA_SUCCESS)
			fail(trial, "%s of %zu bytes has ended with %s", what, len,
			     status_text(status));
	} else {
		region_offer(trial, &range, write ? 0 : RDS_RDMA_READ_ONLY);
		hear(trial, "moved");
	}
	verify(trial, &range, payload, what);
	/* Mainline would flush the keys of every program for that. */
	if (!starts && nl_available())
		region_free(trial, 0);
}

static bool goes_on(struct trial *trial, bool wanted)
{
	if (trial->is_server)
		return hear(trial, "more");
	tell(trial, "more", wanted);
	return wanted;
}

static uint64_t served_so_far(void)
{
	return get_number(rds_counters(), "send_rdma_served");
}

/* What a CPU has served says nothing of an adapter, which matters if that @can do the work. */
static const char *doers(struct trial *trial, uint64_t served_before, bool can)
{
	bool served = served_so_far() != served_before;

	tell(trial, "served", served);
	served |= hear(trial, "served");
	if (served && can && trial->path.transport == RDS_TRANS_IB && !trial->is_server)
		skip(trial, "all was right, but a CPU has done the work of an adapter");
	set_flag(trial->result, "served", served);
	return served ? "served by the target's CPU" : "done by the adapters";
}

static char *transfers(struct trial *trial, bool write)
{
	uint64_t end = now_ns() + trial->duration_ms * NS_PER_MS, served = served_so_far();
	uint64_t round, key;
	size_t len;

	for (round = 0; round < ARRAY_SIZE(first_sizes) || goes_on(trial, now_ns() < end);
	     round++) {
		key = scramble(trial->seed + round);
		len = round < ARRAY_SIZE(first_sizes) ? first_sizes[round] :
							1 + key % (MAX_SIZE >> round % 16);
		for (unsigned int turn = 0; turn < 2; turn++)
			transfer_once(trial, len, key + 2 * turn, write, turn == trial->is_server);
	}
	set_number(trial->result, "operations", 2 * round);
	return text_of("%" PRIu64 " from each end, of 1 to %d bytes, verified; %s", round,
		       MAX_SIZE, doers(trial, served, true));
}

char *check_write(struct trial *trial)
{
	return transfers(trial, true);
}

char *check_read(struct trial *trial)
{
	return transfers(trial, false);
}

static void atomic(struct trial *trial, int type, struct rds_atomic_args args, uint64_t old)
{
	const char *what = type == RDS_CMSG_ATOMIC_FADD ? "a fetch-and-add" : "a compare-and-swap";
	struct range range = range_new(0, sizeof(old), ~old);
	struct control control = { type, &args, sizeof(args) };
	int status;

	args.local_addr = (uintptr_t)range.bytes;
	args.flags = RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT;
	sent_or_stop(trial, send_message(trial, NULL, &control), what, sizeof(old));
	status = await_status(trial);
	if (status != RDS_RDMA_SUCCESS)
		fail(trial, "%s has ended with %s", what, status_text(status));
	verify(trial, &range, &old, what);
}

/* Both ends work out what becomes of the word. Return: its last value. */
static uint64_t atomics(struct trial *trial, uint64_t word, rds_rdma_cookie_t cookie)
{
	struct rds_atomic_args add = { .cookie = cookie }, swap = add;

	for (unsigned int round = 0; round < ATOMIC_ROUNDS; round++) {
		add.fadd.add = scramble(word);
		swap.cswp.compare = word + add.fadd.add;
		swap.cswp.swap = ~swap.cswp.compare;
		if (cookie) {
			atomic(trial, RDS_CMSG_ATOMIC_FADD, add, word);
			atomic(trial, RDS_CMSG_ATOMIC_CSWP, swap, swap.cswp.compare);
		}
		word = swap.cswp.swap;
		/* This one must not match. */
		swap.cswp.swap = round;
		if (cookie)
			atomic(trial, RDS_CMSG_ATOMIC_CSWP, swap, word);
	}
	return word;
}

/* The kernel cannot refuse at once what it learns only from the link. */
static void need_atomics(struct trial *trial)
{
	struct json_object *conn = trial_conn(trial), *each, *devices;

	for_each_item(each, get(conn, "extensions"))
		if (!strcmp(json_object_get_string(each), "serve"))
			return;
	devices = nl_dump(RDS_CMD_DEVICE_GET, NULL);
	for_each_item(each, devices)
		if (text_is(each, "name", get_text(conn, "device")) && get_flag(each, "atomics"))
			return;
	skip(trial, "no adapter starts atomics here, and the other end does not serve them");
}

char *check_atomics(struct trial *trial)
{
	uint64_t served = served_so_far(), word;
	rds_rdma_cookie_t cookie;
	struct range range;

	need_netlink(trial, "can jam its connection with an atomic");
	need_atomics(trial);
	for (unsigned int turn = 0; turn < 2; turn++) {
		word = scramble(trial->seed + turn);
		if (turn == trial->is_server) {
			atomics(trial, word, region_take(trial));
			tell(trial, "done", 0);
			continue;
		}
		range = range_new(sizeof(word), sizeof(word), word);
		memcpy(range.bytes, &word, sizeof(word));
		cookie = region_offer(trial, &range, 0);
		hear(trial, "done");
		region_free(trial, cookie);
		word = atomics(trial, word, 0);
		verify(trial, &range, &word, "atomics on a word");
	}
	set_number(trial->result, "operations", 2 * 3 * ATOMIC_ROUNDS);
	return text_of("%d from each end, adding and swapping, verified; %s", 3 * ATOMIC_ROUNDS,
		       doers(trial, served, false));
}

static const struct trespass {
	const char *name;
	bool write;
	size_t offset;
	uint64_t flags;
	bool freed;
} trespasses[] = {
	{ "a write past the end of a region", .write = true, .offset = 1 },
	{ "a write to a read-only region", .write = true, .flags = RDS_RDMA_READ_ONLY },
	{ "a read of a freed region", .freed = true },
};

/* An adapter refuses by breaking the link. A CPU breaks nothing. */
static void prepare_to_break(struct trial *trial)
{
	if (trial->path.transport != RDS_TRANS_IB)
		return;
	if (!await_home(trial))
		skip(trial, "the connection has left for a spare path, and is not back yet");
	need_own_connection(trial);
}

static void trespass_once(struct trial *trial, const struct trespass *trespass, uint64_t key,
			  bool starts)
{
	struct range range = range_new(MAX_OFFSET / 2, PROBE_SIZE, key + starts);
	rds_rdma_cookie_t cookie;
	int status;

	prepare_to_break(trial);
	cookie = starts ? region_take(trial) : region_offer(trial, &range, trespass->flags);
	if (!starts && trespass->freed)
		region_free(trial, cookie);
	meet(trial, "ready");
	if (starts) {
		status = transfer(trial, &range, cookie, trespass->offset, trespass->write);
		if (status != RDS_RDMA_REMOTE_ERROR)
			fail(trial, "%s has ended with %s", trespass->name, status_text(status));
	} else {
		/* That the message "moved" is not before it shows that it was discarded. */
		hear(trial, "refused");
		if (!trespass->freed)
			region_free(trial, cookie);
	}
	verify(trial, &range, NULL, trespass->name);
	if (starts) {
		tell(trial, "refused", 0);
		hear(trial, "intact");
	} else {
		tell(trial, "intact", 0);
	}
}

char *check_protection(struct trial *trial)
{
	uint64_t served = served_so_far(), key = trial->seed;

	need_netlink(trial, "protects less, and may hang when a link breaks");
	for (size_t i = 0; i < ARRAY_SIZE(trespasses); i++)
		for (unsigned int turn = 0; turn < 2; turn++, key += 2)
			trespass_once(trial, &trespasses[i], key, turn == trial->is_server);
	set_number(trial->result, "operations", 2 * ARRAY_SIZE(trespasses));
	return text_of("each end refuses to overrun a region, to write a read-only one %s; %s",
		       "and to read a freed one", doers(trial, served, true));
}
