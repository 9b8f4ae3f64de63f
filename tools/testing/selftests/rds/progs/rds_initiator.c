// SPDX-License-Identifier: GPL-2.0
/*
 * Do RDMA operations on the memory of rds_target, and check what they did. A
 * model of the target's arena is kept here, and compared with it by checksum.
 */
#include <byteswap.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "control.h"
#include "pins.h"
#include "script.h"
#include "target.h"

#define WRITE		RDS_RDMA_READWRITE
#define NOTIFY		RDS_RDMA_NOTIFY_ME
#define NO_STATUS	(-1)
#define MAX_ELEMENTS	1024

static union addr local, target;
/* Requests and replies use one socket; operations and statuses the other. */
static int calls, ops;
static uint8_t *model, *buffer;
static size_t model_len;
/* Each transfer has one element, and begins on a page at both ends. */
static bool aligned;
/* The target has the other byte order. Known from the first REQ_MAP. */
static bool opposite;

#define verify(truth) verify_line(truth, __LINE__, #truth)

static void verify_line(bool truth, int line, const char *text)
{
	if (!truth)
		errx(EXIT_FAILURE, "line %d: not true: %s", line, text);
}

/* To the order of the words in the arena, or back. */
static uint64_t theirs(uint64_t word)
{
	return opposite ? bswap_64(word) : word;
}

static void request(int fd, struct request req)
{
	req = request_swap(req);
	if (sendto(fd, &req, sizeof(req), 0, &target.sa, addr_len(&target)) < 0)
		err(EXIT_FAILURE, "sendto");
}

/* Return: the cookie that came with the reply, or else its value. */
static uint64_t call(enum request_kind kind, size_t offset, size_t len, uint64_t value)
{
	struct datagram d;
	void *cookie;

	request(calls, (struct request){ kind, offset, len, value });
	if (datagram_receive(calls, &d, 0) != sizeof(value))
		err(EXIT_FAILURE, "no reply to request %d", kind);
	cookie = datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(value));
	verify(!!cookie == (kind == REQ_MAP));
	memcpy(&value, d.data, sizeof(value));
	if (!cookie)
		return le64toh(value);
	opposite = value != 1;
	memcpy(&value, cookie, sizeof(value));
	return value;
}

static void model_start(size_t len, uint64_t seed)
{
	model_len = len;
	fill_random(model, len, seed);
	call(REQ_FILL, 0, len, seed);
}

static bool model_matches(void)
{
	return call(REQ_SUM, 0, model_len, 0) == checksum(model, model_len);
}

static ssize_t try_post(int type, const void *args, size_t size, const void *data, size_t len)
{
	struct datagram d;

	datagram_out(&d, &target, data, len);
	datagram_add(&d, type, args, size);
	return sendmsg(ops, &d.hdr, 0);
}

static void post(struct rds_rdma_args args)
{
	if (try_post(RDS_CMSG_RDMA_ARGS, &args, sizeof(args), NULL, 0))
		err(EXIT_FAILURE, "RDS_CMSG_RDMA_ARGS");
}

static int take_status(int flags, uint64_t *token)
{
	struct rds_rdma_notify *note;
	struct datagram d;

	datagram_in(&d);
	d.hdr.msg_controllen = CMSG_SPACE(sizeof(*note));
	if (recvmsg(ops, &d.hdr, flags)) {
		if (errno != EAGAIN)
			err(EXIT_FAILURE, "wait for a status");
		return NO_STATUS;
	}
	note = datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(*note));
	verify(note);
	if (token)
		*token = note->user_token;
	return note->status;
}

static int transfer(rds_rdma_cookie_t cookie, uint64_t offset, void *start, size_t len,
		    uint64_t flags)
{
	struct rds_iovec vec = vector(start, len);

	post(rdma_args(cookie, offset, &vec, 1, flags | NOTIFY));
	return take_status(0, NULL);
}

/* Transfers */

/*
 * Cut @len bytes into @count pieces, with gaps of 7 to 9 bytes between them. The DMA
 * debugging of 6.12 takes more than eight mappings in a cache line for a leak.
 */
static size_t scatter(struct rds_iovec *vec, size_t count, size_t len)
{
	size_t at = aligned ? 0 : random() % 4096;

	for (size_t left = count; left; left--) {
		size_t most = len - left + 1, piece = 1 + random() % (2 * len / left);

		if (left == 1 || piece > most)
			piece = most;
		*vec++ = vector(buffer + at, piece);
		at += piece + 7 + random() % 3;
		len -= piece;
	}
	return at;
}

static void check_write(rds_rdma_cookie_t cookie, size_t start, size_t skip, size_t len,
			size_t count)
{
	struct rds_iovec vec[MAX_ELEMENTS];
	uint8_t *to = model + start + skip;

	fill_random(buffer, scatter(vec, count, len), random());
	for (size_t i = 0; i < count; i++)
		to = mempcpy(to, (void *)(uintptr_t)vec[i].addr, vec[i].bytes);
	post(rdma_args(cookie, skip, vec, count, WRITE | NOTIFY));
	verify(take_status(0, NULL) == RDS_RDMA_SUCCESS);
	verify(model_matches());
}

static void check_read(rds_rdma_cookie_t cookie, size_t start, size_t skip, size_t len,
		       size_t count)
{
	struct rds_iovec vec[MAX_ELEMENTS];
	size_t span = scatter(vec, count, len);
	uint8_t *from = model + start + skip, *want = xzalloc(span);

	for (size_t i = 0; i < count; from += vec[i++].bytes)
		memcpy(want + (vec[i].addr - (uintptr_t)buffer), from, vec[i].bytes);
	memset(buffer, 0, span);
	post(rdma_args(cookie, skip, vec, count, RDS_RDMA_FENCE | NOTIFY));
	verify(take_status(0, NULL) == RDS_RDMA_SUCCESS);
	verify(!memcmp(buffer, want, span));
	free(want);
}

/* The transfer ends where the region does, @skip bytes into it. */
static void check_size(size_t len, size_t count)
{
	size_t start = 1 + random() % 4095, skip = random() % 100;
	rds_rdma_cookie_t cookie;

	if (len + skip > RDS_MAX_DATAGRAM)
		skip = 0;
	if (count > len)
		count = len;
	if (aligned) {
		start = 4096;
		skip = 0;
		count = 1;
	}
	printf("progress %zu bytes in %zu pieces\n", len, count);
	model_start(start + skip + len + 4096, random() + 1);
	cookie = call(REQ_MAP, start, skip + len, 0);
	check_read(cookie, start, skip, len, count);
	check_write(cookie, start, skip, len, count);
	call(REQ_FREE, 0, 0, cookie);
}

static void do_transfers(const struct step *step)
{
	static const size_t sizes[] = { 1, 2, 7, 255, 4095, 4096, 4097, 8193, 65537 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		check_size(sizes[i], 1);
		check_size(sizes[i], 2 + random() % 30);
	}
	check_size(step_number(step, "largest", RDS_MAX_DATAGRAM), 1);
	check_size(step_number(step, "largest", RDS_MAX_DATAGRAM), MAX_ELEMENTS);
	for (uint64_t n = step_number(step, "random", 0); n--;)
		check_size(1 + random() % (1 << random() % 21), 1 + random() % MAX_ELEMENTS);
}

/* Forbidden writes */

#define REGION_START	(aligned ? 4096 : 4200)
#define REGION_LEN	5000
#define NR_PLAIN	20

static void send_plain(uint64_t first)
{
	for (uint64_t n = first; n < first + NR_PLAIN; n++)
		request(ops, (struct request){ .kind = REQ_PLAIN, .value = n });
}

/* Only a request from the same socket is sure to stay behind them. */
static uint64_t count_plain(void)
{
	uint64_t count;

	request(ops, (struct request){ .kind = REQ_COUNT });
	verify(recv(ops, &count, sizeof(count), 0) == sizeof(count));
	return le64toh(count);
}

/* The write is in the middle of plain datagrams, and would change every byte. */
static void check_refused(rds_rdma_cookie_t cookie, int64_t offset, size_t len)
{
	struct rds_iovec vec = vector(buffer, len);
	int status;

	for (size_t i = 0; i < len; i++)
		buffer[i] = ~model[REGION_START + offset + i];
	if (offset < 0) {
		cookie -= (uint64_t)-offset << 32;
		offset = 0;
	}
	send_plain(0);
	post(rdma_args(cookie, offset, &vec, 1, WRITE | NOTIFY));
	send_plain(NR_PLAIN);

	status = take_status(0, NULL);
	if (!status_is_refusal(status))
		errx(EXIT_FAILURE, "a forbidden write ended with status %d", status);
	verify(count_plain() == 2 * NR_PLAIN);
	verify(model_matches());
	verify(take_status(MSG_DONTWAIT, NULL) == NO_STATUS);
}

/* Return: the cookie of a region that has been seen to work. */
static rds_rdma_cookie_t working_region(enum request_kind kind, uint64_t flags)
{
	rds_rdma_cookie_t cookie;

	model_start(3 * REGION_LEN, random() + 1);
	cookie = call(kind, REGION_START, REGION_LEN, flags);
	check_read(cookie, REGION_START, 0, REGION_LEN, 1);
	if (!(flags & RDS_RDMA_READ_ONLY))
		check_write(cookie, REGION_START, 0, REGION_LEN, 1);
	return cookie;
}

static void do_outside(const struct step *step)
{
	rds_rdma_cookie_t cookie = working_region(REQ_MAP, 0);

	check_refused(cookie, REGION_LEN, 1);
	check_refused(cookie, -1, 1);
	check_refused(cookie, 0, REGION_LEN + 1);
	check_refused(cookie, -1, REGION_LEN + 1);
	check_write(cookie, REGION_START, 0, REGION_LEN, 1);
}

static void do_read_only(const struct step *step)
{
	check_refused(working_region(REQ_MAP, RDS_RDMA_READ_ONLY), 0, 1);
}

/* The second region may well get the key of the first. */
static void do_freed(const struct step *step)
{
	rds_rdma_cookie_t cookie = working_region(REQ_MAP, 0);

	call(REQ_FREE, 0, 0, cookie);
	check_refused(cookie, 0, 1);
	working_region(REQ_MAP, 0);
	check_refused(cookie, 0, 1);
}

static void do_orphaned(const struct step *step)
{
	rds_rdma_cookie_t cookie = working_region(REQ_LEND, 0);

	call(REQ_KILL, 0, 0, 0);
	check_refused(cookie, 0, 1);
}

static rds_rdma_cookie_t held;

static void do_hold(const struct step *step)
{
	held = working_region(REQ_MAP, 0);
}

static void do_use(const struct step *step)
{
	check_write(held, REGION_START, 0, REGION_LEN, 1);
}

/* Chance does not reissue a key often enough, so the second write pretends it. */
static void do_stale(const struct step *step)
{
	rds_rdma_cookie_t fresh = working_region(REQ_MAP, 0);

	check_refused(held, 0, 1);
	check_refused(held >> 32 << 32 | (uint32_t)fresh, 0, 1);
}

static void do_free(const struct step *step)
{
	call(REQ_FREE, 0, 0, held);
}

static void do_once(const struct step *step)
{
	model_start(3 * REGION_LEN, random() + 1);
	held = call(REQ_MAP, REGION_START, REGION_LEN, RDS_RDMA_USE_ONCE);
	printf("holding cookie=%ju\n", (uintmax_t)held);
}

/* Read through another initiator's cookie, and wait for the datagram to arrive. */
static void do_borrow(const struct step *step)
{
	int status = step_number(step, "refused", 0) ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS;

	verify(transfer(step_number(step, "cookie", 0), 0, buffer, 1, RDS_RDMA_FENCE) == status);
	count_plain();
}

/* Neither a device nor the peer can do the transfers, and only those are lost. */
static void do_unserved(const struct step *step)
{
	buffer[0] = ~model[REGION_START];
	send_plain(0);
	verify(transfer(held ?: 1, 0, buffer, 1, WRITE) == RDS_RDMA_OTHER_ERROR);
	verify(transfer(held ?: 1, 0, buffer, 1, 0) == RDS_RDMA_OTHER_ERROR);
	send_plain(NR_PLAIN);
	verify(count_plain() == 2 * NR_PLAIN);
	verify(model_matches());
}

static void do_spent(const struct step *step)
{
	check_refused(held, 0, 1);
}

/* Each use of a key changes its low byte: never by 0, and by no fixed step. */
static void do_keys(const struct step *step)
{
	uint8_t ones = 0, zeros = 0;
	uint32_t keys[256];

	for (size_t n = 0, reuses = 0; reuses < 32; n++) {
		rds_rdma_cookie_t cookie = call(REQ_MAP, 0, 1, 0);
		size_t last = n;

		call(REQ_FREE, 0, 0, cookie);
		verify(n < ARRAY_SIZE(keys));
		keys[n] = cookie;
		while (last-- && keys[last] >> 8 != keys[n] >> 8)
			;
		if (last > n)
			continue;
		verify(keys[n] != keys[last]);
		ones |= keys[n] - keys[last];
		zeros |= ~(keys[n] - keys[last]);
		reuses++;
	}
	verify(ones == 0xff && zeros == 0xff);
}

/* Atomics */

enum { WORD_ARRIVED, WORD_COUNTER, NR_WORDS };

static uint64_t atomic(int type, rds_rdma_cookie_t cookie, int word, uint64_t a, uint64_t b)
{
	struct rds_atomic_args args = {
		.cookie = cookie,
		.local_addr = (uintptr_t)buffer,
		.remote_addr = word * sizeof(uint64_t),
		.cswp = { a, b },
		.flags = NOTIFY | RDS_RDMA_SILENT,
	};

	if (try_post(type, &args, sizeof(args), NULL, 0))
		err(EXIT_FAILURE, "sendmsg");
	verify(take_status(0, NULL) == RDS_RDMA_SUCCESS);
	return *(uint64_t *)buffer;
}

static uint64_t fetch_add(rds_rdma_cookie_t cookie, int word, uint64_t add)
{
	return atomic(RDS_CMSG_ATOMIC_FADD, cookie, word, add, 0);
}

static void do_counter(const struct step *step)
{
	call(REQ_FILL, 0, NR_WORDS * sizeof(uint64_t), 0);
	printf("%#jx\n", (uintmax_t)call(REQ_LEND, 0, NR_WORDS * sizeof(uint64_t), 0));
}

/* Wait until @count initiators have come here. */
static void meet(rds_rdma_cookie_t cookie, uint64_t count)
{
	fetch_add(cookie, WORD_ARRIVED, 1);
	while (fetch_add(cookie, WORD_ARRIVED, 0) < count)
		usleep(1000);
}

/* One of two that add to the same counter, by both kinds of atomic in turn. */
static void do_add(const struct step *step)
{
	uint64_t count = step_number(step, "n", 1), sum = 0, old = 0, guess, total;
	rds_rdma_cookie_t cookie = step_number(step, "cookie", 0);

	meet(cookie, 2);
	for (uint64_t n = 0; n < count; n++) {
		if (n % 2) {
			do {
				guess = old;
				old = atomic(RDS_CMSG_ATOMIC_CSWP, cookie, WORD_COUNTER,
					     guess, guess + 1);
			} while (old != guess);
		} else {
			old = fetch_add(cookie, WORD_COUNTER, 1);
		}
		sum += old++;
		/* Neither may run so far ahead that the two never contend. */
		if (n % 10 == 9)
			meet(cookie, 4 + n / 10 * 2);
	}
	meet(cookie, 4 + count / 10 * 2);
	total = call(REQ_FETCH, WORD_COUNTER * sizeof(total), sizeof(total), 0);
	printf("added total=%ju sum=%ju\n", (uintmax_t)total, (uintmax_t)sum);
}

/* The device has no such atomic, and sendmsg() says so. */
static void do_lacks(const struct step *step)
{
	struct rds_atomic_args args = { .local_addr = (uintptr_t)buffer };
	int types[][2] = {
		{ RDS_CMSG_ATOMIC_FADD, RDS_CMSG_ATOMIC_CSWP },
		{ RDS_CMSG_MASKED_ATOMIC_FADD, RDS_CMSG_MASKED_ATOMIC_CSWP },
	};
	bool masked = step_number(step, "masked", 0);

	for (int i = 0; i < 2; i++)
		verify(try_post(types[masked][i], &args, sizeof(args), NULL, 0) < 0 &&
		       errno == EOPNOTSUPP);
}

/* Use-once regions, which are all that a device with bounce buffers serves */

static void model_fill(size_t start, size_t len)
{
	uint64_t seed = random() + 1;

	fill_random(model + start, len, seed);
	call(REQ_FILL, start, len, seed);
}

/* The target goes on using the other bytes of the region's pages. */
static rds_rdma_cookie_t map_once(size_t start, size_t len)
{
	rds_rdma_cookie_t cookie = call(REQ_MAP, start, len, RDS_RDMA_USE_ONCE);

	model_fill(0, start);
	model_fill(start + len, 4096);
	return cookie;
}

static void write_silently(rds_rdma_cookie_t cookie, size_t start, size_t len)
{
	fill_random(model + start, len, random());
	verify(transfer(cookie, 0, model + start, len, WRITE | RDS_RDMA_SILENT) ==
	       RDS_RDMA_SUCCESS);
}

static void check_once(size_t start, size_t len)
{
	rds_rdma_cookie_t cookie;

	printf("progress %zu bytes at %zu\n", len, start);
	model_start(start + len + 4096, random() + 1);
	check_read(map_once(start, len), start, 0, len, 2);

	/* A silent write shows when the region is used up, or else when it is freed. */
	cookie = map_once(start, len);
	write_silently(cookie, start, len / 2);
	check_write(cookie, start, len / 2, len - len / 2, 2);

	cookie = map_once(start, len);
	write_silently(cookie, start, len);
	call(REQ_FREE, 0, 0, cookie);
	verify(model_matches());
}

static void do_use_once(const struct step *step)
{
	check_once(101, 4);
	check_once(4096, 8192);
	check_once(4095, 4098);
	check_once(1 + random() % 4095, 70000);
}

static void do_add_once(const struct step *step)
{
	size_t start = 4096 - sizeof(uint64_t), len = NR_WORDS * sizeof(uint64_t);
	rds_rdma_cookie_t cookie;

	call(REQ_FILL, start, len, 0);
	cookie = call(REQ_MAP, start, len, RDS_RDMA_USE_ONCE);
	verify(fetch_add(cookie, WORD_COUNTER, 5) == 0);
	verify(fetch_add(cookie, WORD_COUNTER, 2) == 5);
	call(REQ_FREE, 0, 0, cookie);
	verify(call(REQ_FETCH, start + WORD_COUNTER * sizeof(uint64_t), sizeof(uint64_t), 0) == 7);
}

/* Resets and signals */

#define BATCH	24

struct tally {
	unsigned int succeeded, dropped, interrupted;
};

static void ignore_signal(int signal)
{
}

static void set_ticker(int us)
{
	struct sigaction action = { .sa_handler = ignore_signal };
	struct itimerval timer = { { 0, us }, { 0, us } };

	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &timer, NULL);
}

/* Writes, atomics and reads take turns. Each has a slot and a datagram. */
static ssize_t try_slot(rds_rdma_cookie_t cookie, int n)
{
	static uint64_t one;
	struct {
		struct request note;
		char padding[1000];
	} data = { .note = { REQ_NOTE, n * sizeof(struct slot), sizeof(struct slot), 0 } };
	struct rds_iovec vec = vector(n % 3 ? (void *)buffer + 8 * n : &one, 8);
	struct rds_rdma_args args = rdma_args(cookie, data.note.offset, &vec, 1,
					      n % 3 ? NOTIFY : NOTIFY | WRITE);
	struct rds_atomic_args add = {
		.cookie = cookie, .local_addr = vec.addr, .remote_addr = data.note.offset,
		.fadd.add = 1, .flags = NOTIFY, .user_token = n,
	};

	one = theirs(1);
	data.note = request_swap(data.note);
	args.user_token = n;
	if (n % 3 == 1)
		return try_post(RDS_CMSG_ATOMIC_FADD, &add, sizeof(add), &data, sizeof(data));
	return try_post(RDS_CMSG_RDMA_ARGS, &args, sizeof(args), &data, sizeof(data));
}

static void check_slot(const struct slot *slot, int n, int status, struct tally *tally)
{
	uint64_t taken = le64toh(slot->taken), notes = le64toh(slot->notes);
	uint64_t effects = le64toh(slot->value) + taken, most = n % 3 != 2;

	verify(effects <= most);
	verify(notes <= 1);
	/* A datagram never comes without its operation. */
	verify(!notes || taken == most);
	if (status == RDS_RDMA_SUCCESS) {
		verify(notes == 1);
		tally->succeeded++;
	} else {
		verify(status == RDS_RDMA_DROPPED);
		tally->dropped++;
	}
}

static void disturbed_batch(rds_rdma_cookie_t cookie, bool remote, struct tally *tally)
{
	int status[BATCH], reset_at = random() % BATCH;
	struct slot slots[BATCH];
	uint64_t token;

	call(REQ_FILL, 0, sizeof(slots), 0);
	for (int n = 0; n < BATCH; n++) {
		if (n == reset_at && remote)
			request(calls, (struct request){ .kind = REQ_RESET });
		set_ticker(2000);
		for (; try_slot(cookie, n) < 0; tally->interrupted++)
			verify(errno == EINTR);
		set_ticker(0);
		if (n == reset_at && !remote)
			link_reset(&local, &target, 0);
		status[n] = NO_STATUS;
	}
	for (int n = 0; n < BATCH; n++) {
		int result = take_status(0, &token);

		verify(token < BATCH && status[token] == NO_STATUS);
		status[token] = result;
	}

	/* A status may come before its datagram has gone. */
	count_plain();
	request(calls, (struct request){ REQ_FETCH, 0, sizeof(slots), 0 });
	verify(recv(calls, slots, sizeof(slots), 0) == sizeof(slots));
	for (int n = 0; n < BATCH; n++)
		check_slot(&slots[n], n, status[n], tally);
	verify(take_status(MSG_DONTWAIT, NULL) == NO_STATUS);
}

/* A reset that may wait for the link to come to rest drops nothing. */
static void do_rests(const struct step *step)
{
	rds_rdma_cookie_t cookie = call(REQ_MAP, 0, BATCH * sizeof(struct slot), 0);
	struct tally tally = {};

	for (unsigned int n = 0; n < step_number(step, "n", 1); n++)
		disturbed_batch(cookie, n % 2, &tally);
	verify(tally.succeeded && !tally.dropped);
}

/* Keep "n" silent writes of 256 KiB outstanding for "ms". */
static void do_flood(const struct step *step)
{
	struct rds_iovec vec = vector(buffer, 256 * 1024);
	rds_rdma_cookie_t cookie = call(REQ_MAP, 0, vec.bytes, 0);
	uint64_t left = step_number(step, "n", 1), end;
	struct rds_rdma_args args = rdma_args(cookie, 0, &vec, 1,
					      WRITE | NOTIFY | RDS_RDMA_SILENT);

	for (uint64_t i = 0; i < left; i++)
		post(args);
	for (end = now_ms() + step_number(step, "ms", 0); now_ms() < end; post(args))
		verify(take_status(0, NULL) == RDS_RDMA_SUCCESS);
}

/* Goes on beyond the count until each outcome has been seen. With "lossless",
 * the peer serves atomics and tells what to repeat, so nothing is dropped.
 */
static void do_resets(const struct step *step)
{
	rds_rdma_cookie_t cookie = call(REQ_MAP, 0, BATCH * sizeof(struct slot), 0);
	unsigned int count = step_number(step, "n", 1), n;
	bool lossless = step_number(step, "lossless", 0);
	uint64_t deadline = now_ms() + patience_ms();
	struct tally tally = {};

	/* So small that sends sleep, and signals can interrupt them. */
	rds_set_sndbuf(ops, 8192);
	for (n = 0; n < count || !tally.succeeded || !tally.interrupted ||
	     (!tally.dropped && !lossless); n++) {
		verify(n < count || now_ms() < deadline);
		disturbed_batch(cookie, n % 2, &tally);
	}
	verify(!tally.dropped || !lossless);
	printf("%u resets: %u succeeded, %u dropped, %u sends interrupted\n", n,
	       tally.succeeded, tally.dropped, tally.interrupted);
}

#define STAGES		4
#define STAGE_BYTES	(RDS_MAX_DATAGRAM / STAGES)

/* Queue a write that ends with the region's last word, an addition to that word,
 * and a read of it all. Each shows whether the one before was done, and done once.
 */
static void post_stage(rds_rdma_cookie_t cookie, uint8_t *from, uint8_t *to, size_t len)
{
	uint64_t silent = random() % 2 ? RDS_RDMA_SILENT : 0;
	struct rds_iovec out = vector(from, len), in = vector(to, len);
	struct rds_atomic_args add = {
		.cookie = cookie, .local_addr = (uintptr_t)(to + STAGE_BYTES - 8),
		.remote_addr = STAGE_BYTES - 8, .fadd.add = 1, .flags = NOTIFY | silent,
	};

	fill_random(from, len, random() + 1);
	post(rdma_args(cookie, STAGE_BYTES - len, &out, 1, WRITE | NOTIFY | silent));
	verify(!try_post(RDS_CMSG_ATOMIC_FADD, &add, sizeof(add), NULL, 0));
	post(rdma_args(cookie, STAGE_BYTES - len, &in, 1, NOTIFY | RDS_RDMA_FENCE));
}

static void check_stage(uint8_t *from, const uint8_t *to, size_t len)
{
	uint64_t *last = (uint64_t *)(from + len - 8);

	verify(*(const uint64_t *)(to + STAGE_BYTES - 8) == theirs(*last));
	*last = theirs(theirs(*last) + 1);
	verify(!memcmp(to, from, len));
}

/* "n" rounds of operations that depend on each other; with "resets", a break in each. */
static void do_pipeline(const struct step *step)
{
	rds_rdma_cookie_t cookie = call(REQ_MAP, 0, STAGE_BYTES, 0);
	size_t len[STAGES];

	for (uint64_t n = step_number(step, "n", 1); n--;) {
		long reset_at = step_number(step, "resets", 0) ? random() % (3 * STAGES) : -1;

		for (int i = 0; i < STAGES; i++) {
			len[i] = 8 + random() % (STAGE_BYTES / 8 - 2) * 8;
			post_stage(cookie, model + i * STAGE_BYTES, buffer + i * STAGE_BYTES,
				   len[i]);
		}
		for (int i = 0; i < 3 * STAGES; i++) {
			if (i == reset_at && n % 2)
				request(calls, (struct request){ .kind = REQ_RESET });
			else if (i == reset_at)
				link_reset(&local, &target, 0);
			verify(take_status(0, NULL) == RDS_RDMA_SUCCESS);
		}
		for (int i = 0; i < STAGES; i++)
			check_stage(model + i * STAGE_BYTES, buffer + i * STAGE_BYTES, len[i]);
	}
	call(REQ_FREE, 0, 0, cookie);
}

/* With the cable cut: a read is in flight when it is cancelled, or closed on. */
static void do_abandon(const struct step *step)
{
	struct rds_iovec vec = vector(buffer, REGION_LEN);
	union addr name = addr_with_port(&local, 0);
	long pins = pins_count();
	int status;

	memset(buffer, 0, REGION_LEN);
	post(rdma_args(held, 0, &vec, 1, NOTIFY));
	verify(pins_count() > pins);
	if (step_number(step, "close", 0)) {
		close(ops);
		ops = rds_open(&name);
	} else {
		verify(!setsockopt(ops, SOL_RDS, RDS_CANCEL_SENT_TO, &target, addr_len(&target)));
		status = take_status(0, NULL);
		/* Unless the link has failed by itself first. */
		verify(status == RDS_RDMA_CANCELED || status == RDS_RDMA_DROPPED);
	}
	verify(pins_reach(pins));
}

/* With the cable back: that read has not come to life again. */
static void do_untouched(const struct step *step)
{
	verify(model_matches());
	for (size_t i = 0; i < REGION_LEN; i++)
		verify(!buffer[i]);
	verify(take_status(MSG_DONTWAIT, NULL) == NO_STATUS);
	verify(transfer(held, 0, buffer, 1, 0) == RDS_RDMA_SUCCESS);
}

/* Every kind of operation at once, while the connection changes its path */

#define MIX_BLOCKS	6
#define MIX_BLOCK_LEN	12000
#define MIX_COUNTER	(MIX_BLOCKS * MIX_BLOCK_LEN)
#define MIX_LEN		(MIX_COUNTER + sizeof(uint64_t))

/* What a round does to each block, in this order. */
enum { MIX_WRITE, MIX_OVERWRITE, MIX_READ, MIX_ADD, MIX_OPS };

struct mix {
	uint64_t rounds, plain;
	uint64_t counter;	/* what the target's must be */
};

static uint8_t *mix_buffer(int token)
{
	return buffer + token * MIX_BLOCK_LEN;
}

/* Two bits for each block, so that no sum of others looks like one done twice. */
static uint64_t mix_addend(int token)
{
	return 1ULL << 2 * (token / MIX_OPS);
}

static void mix_post(struct mix *mix, rds_rdma_cookie_t cookie, int token)
{
	size_t start = token / MIX_OPS * MIX_BLOCK_LEN, len = MIX_BLOCK_LEN;
	struct request plain = request_swap((struct request){ REQ_PLAIN, 0, 0, mix->plain });
	struct rds_atomic_args add = {
		.cookie = cookie, .local_addr = (uintptr_t)mix_buffer(token),
		.remote_addr = MIX_COUNTER, .fadd.add = mix_addend(token),
		.flags = NOTIFY, .user_token = token,
	};
	bool write = token % MIX_OPS < MIX_READ;
	struct rds_rdma_args args;
	struct rds_iovec vec;

	if (token % MIX_OPS == MIX_ADD) {
		verify(!try_post(RDS_CMSG_ATOMIC_FADD, &add, sizeof(add), NULL, 0));
		return;
	}
	if (write) {
		/* Both writes cover the middle of the block, so their order shows. */
		size_t before = random() % (len / 2);

		start += len / 2 - before;
		len = before + 1 + random() % (len / 2);
		fill_random(mix_buffer(token), len, random());
		memcpy(model + start, mix_buffer(token), len);
		mix->plain++;
	}
	vec = vector(mix_buffer(token), len);
	args = rdma_args(cookie, start, &vec, 1, write ? NOTIFY | WRITE : NOTIFY);
	args.user_token = token;
	verify(try_post(RDS_CMSG_RDMA_ARGS, &args, sizeof(args), &plain,
			write ? sizeof(plain) : 0) >= 0);
}

static void mix_saw_counter(struct mix *mix, uint64_t value)
{
	if (value != mix->counter)
		errx(EXIT_FAILURE, "the counter is %#jx, not %#jx", (uintmax_t)value,
		     (uintmax_t)mix->counter);
}

static void mix_check(struct mix *mix, int token, int status)
{
	int kind = token % MIX_OPS;

	if (status != RDS_RDMA_SUCCESS) {
		errx(EXIT_FAILURE, "round %ju: %s %d ended with status %d", (uintmax_t)mix->rounds,
		     kind < MIX_READ ? "write" : kind == MIX_READ ? "read" : "atomic",
		     token, status);
	} else if (kind == MIX_READ) {
		verify(!memcmp(mix_buffer(token), model + token / MIX_OPS * MIX_BLOCK_LEN,
			       MIX_BLOCK_LEN));
	} else if (kind == MIX_ADD) {
		mix_saw_counter(mix, *(uint64_t *)mix_buffer(token));
		mix->counter += mix_addend(token);
	}
}

static void mix_round(struct mix *mix, rds_rdma_cookie_t cookie)
{
	int status[MIX_BLOCKS * MIX_OPS];
	uint64_t token;

	for (size_t n = 0; n < ARRAY_SIZE(status); n++) {
		mix_post(mix, cookie, n);
		status[n] = NO_STATUS;
	}
	for (size_t n = 0; n < ARRAY_SIZE(status); n++) {
		int result = take_status(0, &token);

		verify(result != NO_STATUS);
		verify(token < ARRAY_SIZE(status) && status[token] == NO_STATUS);
		status[token] = result;
	}
	for (size_t n = 0; n < ARRAY_SIZE(status); n++)
		mix_check(mix, n, status[n]);
	mix_saw_counter(mix, call(REQ_FETCH, MIX_COUNTER, sizeof(uint64_t), 0));
	mix->rounds++;
}

/* Until SIGUSR1. Most rounds use a cookie from the start, and the others a new one. */
static void do_mix(const struct step *step)
{
	struct pollfd stop = { .fd = script_resume_fd(), .events = POLLIN };
	struct mix mix = {};
	rds_rdma_cookie_t first, fresh;

	model_start(MIX_COUNTER, random() + 1);
	call(REQ_FILL, MIX_COUNTER, sizeof(uint64_t), 0);
	first = call(REQ_MAP, 0, MIX_LEN, 0);
	do {
		mix_round(&mix, first);
		mix_round(&mix, first);
		fresh = call(REQ_MAP, 0, MIX_LEN, 0);
		mix_round(&mix, fresh);
		call(REQ_FREE, 0, 0, fresh);
		printf("progress rounds=%ju\n", (uintmax_t)mix.rounds);
	} while (!poll(&stop, 1, step_number(step, "gap", 0)));

	verify(count_plain() == mix.plain);
	verify(model_matches());
	verify(take_status(MSG_DONTWAIT, NULL) == NO_STATUS);
	call(REQ_FREE, 0, 0, first);
	printf("done operations=%ju\n", (uintmax_t)mix.rounds * MIX_BLOCKS * MIX_OPS);
}

static void do_reset(const struct step *step)
{
	uint64_t before = counter_read("link_up");

	link_reset(&local, &target, 0);
	while (counter_read("link_up") == before)
		verify(model_matches());
}

static void do_aligned(const struct step *step)
{
	aligned = true;
}

static void do_pause(const struct step *step)
{
	script_pause(step, NULL);
}

static const struct verb verbs[] = {
	{ "transfers", "random largest", do_transfers },
	{ "outside", "", do_outside },
	{ "read-only", "", do_read_only },
	{ "freed", "", do_freed },
	{ "orphaned", "", do_orphaned },
	{ "hold", "", do_hold },
	{ "use", "", do_use },
	{ "stale", "", do_stale },
	{ "free", "", do_free },
	{ "once", "", do_once },
	{ "borrow", "cookie refused", do_borrow },
	{ "unserved", "", do_unserved },
	{ "spent", "", do_spent },
	{ "keys", "", do_keys },
	{ "counter", "", do_counter },
	{ "add", "cookie n", do_add },
	{ "lacks", "masked", do_lacks },
	{ "use-once", "", do_use_once },
	{ "add-once", "", do_add_once },
	{ "resets", "n lossless", do_resets },
	{ "pipeline", "n resets", do_pipeline },
	{ "rests", "n", do_rests },
	{ "flood", "n ms", do_flood },
	{ "abandon", "close", do_abandon },
	{ "untouched", "", do_untouched },
	{ "mix", "gap", do_mix },
	{ "reset", "", do_reset },
	{ "aligned", "", do_aligned },
	{ "pause", "at", do_pause },
	{}
};

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(EXIT_USAGE, "usage: rds_initiator LOCAL TARGET STEP...");
	local = addr_parse(argv[1], 0);
	target = addr_parse(argv[2], TARGET_PORT);
	model = pages_alloc(ARENA_BYTES);
	buffer = arena_alloc(ARENA_BYTES, NULL);
	calls = rds_open(&local);
	ops = rds_open(&local);
	set_receive_timeout(calls, patience_ms());
	set_receive_timeout(ops, patience_ms());
	script_run(verbs, argc - 3, argv + 3);
	return EXIT_SUCCESS;
}
