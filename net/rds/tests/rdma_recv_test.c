// SPDX-License-Identifier: GPL-2.0
/*
 * The RDMA receive path, on an adapter that the test plays. No real one can be
 * made to complete a receive ahead of the CM's ESTABLISHED.
 */

#include <linux/bitfield.h>
#include <linux/kfifo.h>
#include <linux/random.h>

#include "../sock/sock.h"
#include "rdma_rig.h"

#define NR_BUFS		16
/* Enough for a ring to grow large, with eight buffers. */
#define DEEP_QUEUE	128
#define LARGE_BUF	(RDS_RDMA_FRAG_SIZE << RDS_RDMA_LARGE_ORDER)
#define LARGE_LEN	(2 * RDS_RDMA_FRAG_SIZE + 100)

struct posted_recv {
	struct ib_cqe *cqe;
	void *hdr;
	void *data;
	u32 size;
};

/* With no DMA device, the addresses that it is given are virtual ones. */
struct adapter {
	struct ib_device ibdev;
	struct ib_pd pd;
	struct ib_qp qp;
	struct ib_cq ibcq;
	struct rds_rdma_cq cq;
	u32 batch;	/* completions that are polled at once, if several */
	u32 doorbells;	/* of the receive queue */
	struct rds_rdma_device dev;
	struct rig_link *rec;
	struct rds_rdma_rx *rx;
	u32 depth;
	u64 seq;	/* of the last bulk */
	u8 orders;	/* in the headers that arrive */
	u8 grant;	/* likewise */
	u32 chains;	/* that the link has posted */
	u32 sends;	/* in them */
	u32 datagrams;	/* among them */
	u32 granted;	/* in them */
	DECLARE_KFIFO(posted, struct posted_recv, DEEP_QUEUE);
};

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad)
{
	struct adapter *adapter = container_of(qp, struct adapter, qp);
	struct posted_recv recv;

	adapter->doorbells++;
	for (; wr; wr = wr->next) {
		recv.cqe = wr->wr_cqe;
		recv.hdr = ib_virt_dma_to_ptr(wr->sg_list[0].addr);
		if (wr->num_sge == 1) {
			recv.data = recv.hdr + RDS_RDMA_HDR_LEN;
			recv.size = wr->sg_list[0].length - RDS_RDMA_HDR_LEN;
		} else {
			recv.data = ib_virt_dma_to_ptr(wr->sg_list[1].addr);
			recv.size = wr->sg_list[1].length;
		}
		*bad = wr;
		if (kfifo_len(&adapter->posted) == adapter->depth ||
		    !kfifo_put(&adapter->posted, recv))
			return -ENOMEM;
	}
	return 0;
}

/* None completes. */
static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct adapter *adapter = container_of(qp, struct adapter, qp);
	const struct rds_wire_hdr *hdr;

	for (adapter->chains++; wr; wr = wr->next) {
		hdr = ib_virt_dma_to_ptr(wr->sg_list[0].addr);
		adapter->sends++;
		adapter->datagrams += !!hdr->dport;
		adapter->granted += hdr->credit;
	}
	return 0;
}

/* Return: the adapter of a link to RIG_PEER that is in its handshake. */
static struct adapter *plug(struct kunit *test, bool dialled)
{
	struct rig *rig = test->priv;
	struct adapter *adapter = rig->data;
	struct rds_rdma_link *rl;

	if (dialled)
		rig_send(test, RIG_PEER, 1);
	adapter->rec = dialled ? rig_dialled(test) : rig_request(test, RIG_PEER);
	rl = rds_rdma_link(rig_pin(test, adapter->rec));

	INIT_KFIFO(adapter->posted);
	adapter->ibdev.ops.post_recv = post_recv;
	adapter->qp.device = &adapter->ibdev;
	adapter->ibcq.cq_context = &adapter->cq;
	adapter->cq.end = adapter->cq.wc;
	adapter->dev.ibdev = &adapter->ibdev;
	adapter->dev.caps.recv_sge = RDS_RDMA_NR_SGE;
	adapter->dev.pd = &adapter->pd;
	atomic_set(&adapter->dev.nr_users, 1);
	INIT_LIST_HEAD(&rl->user.node);
	rl->tx.dev = &adapter->dev;
	rl->tx.qp = &adapter->qp;

	adapter->rx = &rl->rx;
	adapter->depth = adapter->depth ?: NR_BUFS;
	KUNIT_ASSERT_EQ(test, rds_rdma_rx_start(&rl->rx, adapter->depth), 0);
	rig_unpin(test, adapter->rec);
	return adapter;
}

/* Complete the oldest receive with @wc, and with the bytes that it counts. */
static void complete_recv(struct kunit *test, struct adapter *adapter,
			  struct ib_wc wc, const struct rds_wire_hdr *wire,
			  const void *data)
{
	struct rds_rdma_cq *cq = &adapter->cq;
	struct posted_recv recv;
	struct ib_wc *next;

	rig_pin(test, adapter->rec);
	RIG_AWAIT(test, kfifo_get(&adapter->posted, &recv));
	KUNIT_ASSERT_LE(test, wc.byte_len, sizeof(*wire) + recv.size);
	memcpy(recv.hdr, wire, sizeof(*wire));
	if (wc.byte_len > sizeof(*wire))
		memcpy(recv.data, data, wc.byte_len - sizeof(*wire));

	wc.wr_cqe = recv.cqe;
	wc.qp = &adapter->qp;
	*cq->end++ = wc;
	if (cq->end >= cq->wc + adapter->batch) {
		local_bh_disable();
		for (next = cq->wc; next < cq->end; next++)
			next->wr_cqe->done(&adapter->ibcq, next);
		local_bh_enable();
		cq->end = cq->wc;
	}
	rig_unpin(test, adapter->rec);
}

static struct rds_wire_hdr wire_hdr(u64 seq, u32 len)
{
	struct rds_hdr hdr = {
		.seq = seq,
		.len = len,
		.sport = RIG_PEER_PORT,
		.dport = RIG_PORT,
	};
	struct rds_wire_hdr wire;

	rds_hdr_encode(&wire, &hdr);
	rds_hdr_seal(&wire);
	return wire;
}

/* The fragment at @offset of a message arrives. */
static void arrive(struct kunit *test, struct adapter *adapter, u64 seq,
		   const void *data, u32 len, u32 offset)
{
	struct rds_wire_hdr wire = wire_hdr(seq, len);
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(wire) + min(len - offset, RDS_RDMA_FRAG_SIZE),
	};

	complete_recv(test, adapter, wc, &wire, data + offset);
}

static void arrive_tags(struct kunit *test, struct adapter *adapter, u32 first,
			u32 count)
{
	u32 tag;

	for (tag = first; tag < first + count; tag++)
		arrive(test, adapter, tag, &tag, sizeof(tag), 0);
}

static void establish(struct kunit *test, struct adapter *adapter)
{
	struct rig_event *event = adapter->rec->dialled ?
		rdma_rig_reply(test, 0x0401, true) :
		rdma_rig_event(test, RDMA_CM_EVENT_ESTABLISHED);

	rdma_rig_handle(test, adapter->rec, event);
}

static void expect_untouched(struct kunit *test, struct adapter *adapter)
{
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_ASSERT_EQ(test, rig_stage(test, adapter->rec), RIG_STARTED);
	rig_expect_read(test, 0, 0);
}

static const struct side_case {
	const char *name;
	bool dialled;
} sides[] = {
	{ "active", true },
	{ "passive", false },
};

KUNIT_ARRAY_PARAM_DESC(sides, sides, name);

static void early_data_arrives_once_and_in_order(struct kunit *test)
{
	const struct side_case *c = test->param_value;
	struct adapter *adapter = plug(test, c->dialled);

	arrive_tags(test, adapter, 1, NR_BUFS);
	expect_untouched(test, adapter);
	/* The peer's adapter has to wait, so nothing more can pile up. */
	KUNIT_EXPECT_TRUE(test, kfifo_is_empty(&adapter->posted));

	/* With no further completion to help it along. */
	establish(test, adapter);
	rig_expect_read(test, 1, NR_BUFS);

	arrive_tags(test, adapter, NR_BUFS + 1, 2 * NR_BUFS);
	rig_settle(rig_path(test, RIG_PEER));
	rig_expect_read(test, NR_BUFS + 1, 2 * NR_BUFS);
}

/* Only pages of 16 KiB or more can make this fail. */
static void small_buffer_takes_no_large_page(struct kunit *test)
{
	struct adapter *adapter = plug(test, true);
	struct posted_recv recv;
	struct page *page;

	KUNIT_ASSERT_TRUE(test, kfifo_peek(&adapter->posted, &recv));
	KUNIT_ASSERT_EQ(test, recv.size, RDS_RDMA_FRAG_SIZE);
	page = virt_to_head_page(recv.data);
	KUNIT_EXPECT_LE(test, PageSlab(page) ? ksize(recv.hdr) : page_size(page),
			2 * RDS_RDMA_FRAG_SIZE);
}

static void later_data_does_not_overtake(struct kunit *test)
{
	struct adapter *adapter = plug(test, true);
	struct rig *rig = test->priv;

	arrive_tags(test, adapter, 1, 3);

	/* The link is open, but the worker has not got round to the replay. */
	WRITE_ONCE(rig->no_service, true);
	establish(test, adapter);
	RIG_AWAIT(test, rig_stage(test, adapter->rec) == RIG_OPEN);
	rig_expect_read(test, 0, 0);
	arrive_tags(test, adapter, 4, 1);

	WRITE_ONCE(rig->no_service, false);
	rig_settle(rig_path(test, RIG_PEER));
	rig_expect_read(test, 1, 4);
}

static void batch_is_delivered_and_posted_again_at_once(struct kunit *test)
{
	struct adapter *adapter = plug(test, true);

	establish(test, adapter);
	rig_settle(rig_path(test, RIG_PEER));
	adapter->doorbells = 0;
	adapter->batch = 4;
	arrive_tags(test, adapter, 1, 4);

	KUNIT_EXPECT_EQ(test, adapter->doorbells, 1);
	KUNIT_EXPECT_EQ(test, kfifo_len(&adapter->posted), NR_BUFS);
	rig_expect_read(test, 1, 4);
}

static void failure_in_a_batch_spares_what_precedes_it(struct kunit *test)
{
	struct adapter *adapter = plug(test, true);
	struct rds_wire_hdr wire = {};

	establish(test, adapter);
	rig_settle(rig_path(test, RIG_PEER));
	adapter->batch = 3;
	arrive_tags(test, adapter, 1, 2);
	complete_recv(test, adapter, (struct ib_wc){ .status = IB_WC_WR_FLUSH_ERR }, &wire, NULL);

	rig_expect_closed(test, adapter->rec, RDS_REASON_IO);
	rig_expect_read(test, 1, 2);
}

static void message_may_straddle_established(struct kunit *test)
{
	u8 *sent = kunit_kmalloc(test, LARGE_LEN, GFP_KERNEL);
	u8 *got = kunit_kzalloc(test, LARGE_LEN, GFP_KERNEL);
	struct adapter *adapter = plug(test, true);

	KUNIT_ASSERT_TRUE(test, sent && got);
	get_random_bytes(sent, LARGE_LEN);
	arrive(test, adapter, 1, sent, LARGE_LEN, 0);
	arrive(test, adapter, 1, sent, LARGE_LEN, RDS_RDMA_FRAG_SIZE);
	establish(test, adapter);
	rig_settle(rig_path(test, RIG_PEER));
	rig_expect_read(test, 0, 0);

	arrive(test, adapter, 1, sent, LARGE_LEN, 2 * RDS_RDMA_FRAG_SIZE);
	KUNIT_ASSERT_EQ(test, rig_read(test, got, LARGE_LEN), LARGE_LEN);
	KUNIT_EXPECT_EQ(test, memcmp(got, sent, LARGE_LEN), 0);
}

static void early_data_of_an_incompatible_peer_is_discarded(struct kunit *test)
{
	struct adapter *adapter = plug(test, true);

	arrive_tags(test, adapter, 1, 3);
	KUNIT_ASSERT_EQ(test, RDS_REASON_VERSION,
			rdma_rig_handle(test, adapter->rec, rdma_rig_reply(test, 0x0300, false)));
	rig_expect_closed(test, adapter->rec, RDS_REASON_VERSION);
	rig_expect_read(test, 0, 0);
}

/* Each follows a sound datagram, and differs from one in one respect. */
static const struct bad_frame {
	const char *name;
	enum rds_reason reason;
	u32 len;
	u32 missing;
	bool corrupt;
	enum ib_wc_status status;
} bad_frames[] = {
	{ "checksum", RDS_REASON_PROTOCOL, 4, .corrupt = true },
	{ "short header", RDS_REASON_PROTOCOL, 4, .missing = 5 },
	{ "short payload", RDS_REASON_PROTOCOL, 4, .missing = 1 },
	{ "oversize", RDS_REASON_OVERSIZE, RDS_MAX_RECEIVE + 1 },
	{ "too long for the buffer", RDS_REASON_PROTOCOL, 4, .status = IB_WC_LOC_LEN_ERR },
	{ "flushed", RDS_REASON_IO, 4, .status = IB_WC_WR_FLUSH_ERR },
};

KUNIT_ARRAY_PARAM_DESC(bad_frames, bad_frames, name);

static void early_frame_is_not_parsed_until_established(struct kunit *test)
{
	const struct bad_frame *c = test->param_value;
	struct rds_wire_hdr wire = wire_hdr(2, c->len);
	struct adapter *adapter = plug(test, true);
	u32 tag = 2;
	struct ib_wc wc = {
		.status = c->status,
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(wire) + sizeof(tag) - c->missing,
	};

	wire.credit = c->corrupt;
	arrive_tags(test, adapter, 1, 1);
	complete_recv(test, adapter, wc, &wire, &tag);
	arrive_tags(test, adapter, 3, 1);
	expect_untouched(test, adapter);

	establish(test, adapter);
	rig_expect_closed(test, adapter->rec, c->reason);
	rig_expect_read(test, 1, 1);
}

static void arrive_send(struct kunit *test, struct adapter *adapter,
			struct rds_hdr hdr, const void *body, u32 len)
{
	struct ib_wc wc = { .opcode = IB_WC_RECV, .byte_len = RDS_RDMA_HDR_LEN + len };
	struct rds_wire_hdr wire;

	hdr.orders = adapter->orders;
	rds_hdr_encode(&wire, &hdr);
	wire.credit = adapter->grant;
	rds_hdr_seal(&wire);
	complete_recv(test, adapter, wc, &wire, body);
}

static void arrive_acks(struct kunit *test, struct adapter *adapter, u32 count)
{
	while (count--)
		arrive_send(test, adapter, (struct rds_hdr){}, NULL, 0);
}

static struct rds_hdr next_hdr(struct adapter *adapter, u16 dport, u32 len)
{
	return (struct rds_hdr){
		.seq = ++adapter->seq,
		.len = len,
		.sport = RIG_PEER_PORT,
		.dport = dport,
	};
}

/* Return: the adapter of an open link to a peer that packs. */
static struct adapter *plug_packing(struct kunit *test)
{
	struct rds_hdr map = { .len = RDS_CONG_MAP_LEN, .flags = RDS_HDR_CONG_MAP };
	struct rds_greeting hello = { .incarnation = 1, .features = RDS_FEATURE_PACK };
	const void *zeros = page_address(ZERO_PAGE(0));
	struct rig *rig = test->priv;
	struct adapter *adapter = rig->data;

	rig->trans.features = RDS_FEATURE_PACK;
	adapter->depth = DEEP_QUEUE;
	establish(test, plug(test, true));
	RIG_AWAIT(test, rig_stage(test, adapter->rec) == RIG_OPEN);

	rds_greeting_encode(&map, &hello);
	arrive_send(test, adapter, map, zeros, RDS_RDMA_FRAG_SIZE);
	arrive_send(test, adapter, map, zeros, RDS_RDMA_FRAG_SIZE);
	return adapter;
}

/* Let the worker see the link as if its load were, or had long been, so. */
static void feign_load(struct kunit *test, struct adapter *adapter, bool heavy)
{
	unsigned long when = heavy ? jiffies + 600 * HZ : jiffies - 600 * HZ;

	spin_lock_bh(&adapter->rx->lock);
	adapter->rx->period_end = when;
	adapter->rx->bulk_end = when;
	adapter->rx->bulk_bytes = 0;
	adapter->rx->busy_at = when;
	adapter->rx->bulky_at = when;
	spin_unlock_bh(&adapter->rx->lock);
	rig_settle(rig_path(test, RIG_PEER));
}

static u8 advertised(struct adapter *adapter)
{
	return READ_ONCE(adapter->rx->tx->our_order);
}

/* Return: how many of the posted buffers have this size. */
static u32 nr_posted(struct adapter *adapter, u32 size)
{
	u32 at, count = 0;

	for (at = adapter->posted.kfifo.out; at != adapter->posted.kfifo.in; at++)
		count += adapter->posted.buf[at % DEEP_QUEUE].size == size;
	return count;
}

/* Bulk goes to a port without a socket until large buffers are advertised. */
static void enlarge(struct kunit *test, struct adapter *adapter)
{
	u32 i, len = RDS_RDMA_FRAG_SIZE;

	feign_load(test, adapter, true);
	for (i = 0; !advertised(adapter); i++) {
		KUNIT_ASSERT_LT(test, i, 4 * DEEP_QUEUE);
		arrive_send(test, adapter, next_hdr(adapter, RIG_PORT + 1, len),
			    page_address(ZERO_PAGE(0)), len);
		rig_settle(rig_path(test, RIG_PEER));
	}
	KUNIT_ASSERT_EQ(test, advertised(adapter), RDS_RDMA_LARGE_ORDER);
	KUNIT_ASSERT_EQ(test, nr_posted(adapter, RDS_RDMA_FRAG_SIZE), 0);
}

static void acknowledge(struct kunit *test, struct adapter *adapter)
{
	adapter->orders = FIELD_PREP(RDS_RDMA_ACKED, advertised(adapter));
	arrive_acks(test, adapter, 1);
}

static void no_small_buffer_is_posted_while_the_peer_may_send_more(struct kunit *test)
{
	struct adapter *adapter = plug_packing(test);

	enlarge(test, adapter);

	/* The peer has not yet heard the advertisement, so its 0 answers nothing. */
	feign_load(test, adapter, false);
	arrive_acks(test, adapter, DEEP_QUEUE);
	KUNIT_EXPECT_EQ(test, nr_posted(adapter, RDS_RDMA_FRAG_SIZE), 0);

	acknowledge(test, adapter);
	feign_load(test, adapter, false);
	KUNIT_EXPECT_EQ(test, advertised(adapter), 0);
	arrive_acks(test, adapter, DEEP_QUEUE);
	KUNIT_EXPECT_EQ(test, nr_posted(adapter, RDS_RDMA_FRAG_SIZE), 0);

	acknowledge(test, adapter);
	arrive_acks(test, adapter, DEEP_QUEUE / 16);
	KUNIT_EXPECT_EQ(test, nr_posted(adapter, LARGE_BUF), 0);
	KUNIT_EXPECT_GE(test, nr_posted(adapter, RDS_RDMA_FRAG_SIZE), DEEP_QUEUE / 16);
}

static void ring_grows_and_shrinks(struct kunit *test)
{
	struct adapter *adapter = plug_packing(test);
	u32 i;

	feign_load(test, adapter, true);
	arrive_acks(test, adapter, DEEP_QUEUE);
	KUNIT_EXPECT_EQ(test, kfifo_len(&adapter->posted), DEEP_QUEUE / 4);

	for (i = 0; i < DEEP_QUEUE / 4; i++) {
		feign_load(test, adapter, false);
		arrive_acks(test, adapter, 1);
	}
	KUNIT_EXPECT_EQ(test, kfifo_len(&adapter->posted), NR_BUFS);
}

/* Far more than the ring and its spares hold, so each buffer comes round. */
static void unread_messages_keep_their_bytes_but_few_buffers(struct kunit *test)
{
	/* A shorter one would be copied. */
	const u32 len = max_t(u32, LARGE_LEN, RDS_MSG_INLINE_MAX + 100);
	u8 *data = kunit_kmalloc(test, len, GFP_KERNEL);
	struct adapter *adapter = plug_packing(test);
	struct rig *rig = test->priv;
	struct rds_sock *rs = rds_rs(rig->sock->sk);
	u32 i, count = 40;

	KUNIT_ASSERT_NOT_NULL(test, data);
	enlarge(test, adapter);
	acknowledge(test, adapter);
	WRITE_ONCE(rig->sock->sk->sk_rcvbuf, 0);
	rig_set_sysctl(test, &rig->rn->sysctl.max_unread_bytes,
		       max(16 * LARGE_BUF, 2 * count * PAGE_ALIGN(len)));

	for (i = 0; i < count; i++) {
		memset(data, i, len);
		arrive_send(test, adapter, next_hdr(adapter, RIG_PORT, len), data, len);
		/* The first are charged for the whole buffer that they keep. */
		if (!i)
			KUNIT_EXPECT_GT(test, rs->rcv.truesize, LARGE_BUF);
	}
	KUNIT_EXPECT_LT(test, rs->rcv.truesize, 3 * LARGE_BUF + count * PAGE_ALIGN(len));

	for (i = 0; i < count; i++) {
		KUNIT_ASSERT_EQ(test, rig_read(test, data, len), len);
		KUNIT_EXPECT_NULL(test, memchr_inv(data, i, len));
	}
}

/* One SEND arrives with @count datagrams, of @len bytes of their tags. */
static void arrive_packed(struct kunit *test, struct adapter *adapter, u32 count,
			  u32 len)
{
	void *body = kunit_kmalloc(test, RDS_RDMA_FRAG_SIZE, GFP_KERNEL), *end = body;
	struct rds_hdr first = next_hdr(adapter, RIG_PORT, len), hdr;
	u32 tag;

	KUNIT_ASSERT_NOT_NULL(test, body);
	KUNIT_ASSERT_LE(test, count * (RDS_RDMA_RECORD_LEN + len), RDS_RDMA_FRAG_SIZE);
	for (tag = 1; tag <= count; tag++) {
		if (tag > 1) {
			hdr = next_hdr(adapter, RIG_PORT, len);
			rds_rdma_record_encode(end, &hdr, hdr.seq - 1);
			end += RDS_RDMA_RECORD_LEN;
		}
		memcpy(end, &tag, len);
		end += len;
	}
	arrive_send(test, adapter, first, body, end - body);
}

static void stall_within_a_send_loses_nothing(struct kunit *test)
{
	struct adapter *adapter = plug_packing(test);
	struct rig *rig = test->priv;
	u32 count = 100;

	WRITE_ONCE(rig->sock->sk->sk_rcvbuf, 0);
	rig_set_sysctl(test, &rig->rn->sysctl.max_unread_bytes, 4096);
	arrive_packed(test, adapter, count, sizeof(u32));

	RIG_AWAIT(test, rig_count(test, recv_limit));
	rig_expect_read(test, 1, count);
}

/* Return: how many empty datagrams the socket had. */
static u32 read_all(struct kunit *test)
{
	u32 count = 0, tag;

	while (!rig_read(test, &tag, sizeof(tag)))
		count++;
	return count;
}

static void softirq_and_worker_count_datagrams(struct kunit *test)
{
	struct adapter *adapter = plug_packing(test);
	u32 each = RDS_RDMA_RX_BUDGET + 50, got;
	struct rig *rig = test->priv;
	struct rds_link *link;

	WRITE_ONCE(rig->no_service, true);
	rig_settle(rig_path(test, RIG_PEER));
	arrive_packed(test, adapter, each, 0);
	arrive_packed(test, adapter, each, 0);
	got = read_all(test);
	KUNIT_ASSERT_GE(test, got, 1);
	KUNIT_ASSERT_LE(test, got, 1 + RDS_RDMA_RX_BUDGET);

	/* One turn of the worker, which has softirqs off too. */
	link = rig_pin(test, adapter->rec);
	rds_rdma_transport.service(link);
	KUNIT_ASSERT_EQ(test, read_all(test), RDS_RDMA_RX_BUDGET);
	got += RDS_RDMA_RX_BUDGET;
	arrive_packed(test, adapter, each, 0);

	/* It is poked once, and asks for its further turns itself. */
	WRITE_ONCE(rig->no_service, false);
	rds_link_defer(link);
	rig_unpin(test, adapter->rec);
	RIG_AWAIT(test, (got += read_all(test)) == 3 * each);
}

static void transmit(struct kunit *test, struct adapter *adapter)
{
	rig_pin(test, adapter->rec);
	rds_rdma_tx_run(adapter->rx->tx);
	rig_unpin(test, adapter->rec);
}

/* Return: the adapter of a link in its handshake, which has a real sending half too. */
static struct adapter *plug_sending(struct kunit *test)
{
	struct adapter *adapter = plug(test, true);
	struct rds_rdma_tx *tx = adapter->rx->tx;

	rig_set_capacity(test, adapter->rec, 0);
	adapter->ibdev.ops.post_send = post_send;
	adapter->dev.caps.send_sge = RDS_RDMA_NR_SGE;
	KUNIT_ASSERT_EQ(test, rds_rdma_tx_start(tx, DEEP_QUEUE, 0), 0);
	/* As its request would. */
	KUNIT_ASSERT_EQ(test, rds_rdma_grant(&tx->credits), NR_BUFS);
	return adapter;
}

static void establish_with(struct kunit *test, struct adapter *adapter, u8 grant)
{
	struct rig_event *event = rdma_rig_reply(test, 0x0401, true);
	struct rds_rdma_hello reply;

	rds_rdma_hello_decode(&reply, true, event->data, sizeof(event->data));
	reply.grant = grant;
	rds_rdma_hello_encode(event->data, &reply);
	rdma_rig_handle(test, adapter->rec, event);
	rig_settle(rig_path(test, RIG_PEER));
	transmit(test, adapter);
}

static void arrive_update(struct kunit *test, struct adapter *adapter, u8 grant, u64 recall)
{
	struct rds_hdr hdr = { .seq = recall, .control = RDS_CONTROL_UPDATE };

	adapter->grant = grant;
	arrive_send(test, adapter, hdr, NULL, 0);
	adapter->grant = 0;
}

/* The map is two SENDs, and a datagram follows it. */
static void first_sends_wait_for_credit(struct kunit *test)
{
	struct adapter *adapter = plug_sending(test);

	establish_with(test, adapter, RDS_RDMA_RESERVE + 1);
	KUNIT_EXPECT_EQ(test, adapter->sends, 1);
	arrive_update(test, adapter, 1, 0);
	KUNIT_EXPECT_EQ(test, adapter->sends, 2);
	KUNIT_EXPECT_EQ(test, adapter->datagrams, 0);
	arrive_update(test, adapter, 1, 0);
	KUNIT_EXPECT_EQ(test, adapter->datagrams, 1);
}

static void fragments_of_a_message_share_a_doorbell(struct kunit *test)
{
	struct adapter *adapter = plug_sending(test);

	establish_with(test, adapter, NR_BUFS);
	KUNIT_EXPECT_EQ(test, adapter->sends, 3);
	KUNIT_EXPECT_EQ(test, adapter->chains, 2);
}

static void credits_may_overtake_the_reply(struct kunit *test)
{
	struct adapter *adapter = plug_sending(test);

	arrive_update(test, adapter, 2, 0);
	establish_with(test, adapter, RDS_RDMA_RESERVE + 1);
	KUNIT_EXPECT_EQ(test, adapter->datagrams, 1);
}

static void peer_without_credits_is_given_none(struct kunit *test)
{
	struct adapter *adapter = plug_sending(test);

	arrive_tags(test, adapter, 1, NR_BUFS);
	establish_with(test, adapter, 0);
	KUNIT_EXPECT_EQ(test, adapter->datagrams, 1);
	KUNIT_EXPECT_EQ(test, adapter->granted, 0);
}

static void link_that_holds_still_earns_and_sends(struct kunit *test)
{
	u32 i, held = NR_BUFS - RDS_RDMA_RESERVE, rounds = 20;
	struct adapter *adapter = plug_sending(test);
	struct rig *rig = test->priv;

	establish_with(test, adapter, RDS_RDMA_RESERVE + 3);
	WRITE_ONCE(rig->no_service, true);
	rig_settle(rig_path(test, RIG_PEER));
	spin_lock_bh(&adapter->rx->lock);
	adapter->rx->deferred = true;
	/* As if the ring were about to shrink. */
	adapter->rx->target = RDS_RDMA_MIN_WINDOW;
	spin_unlock_bh(&adapter->rx->lock);
	arrive_tags(test, adapter, 1, held);

	for (i = 1; i <= rounds; i++) {
		rig_send(test, RIG_PEER, i);
		transmit(test, adapter);
		KUNIT_ASSERT_EQ(test, adapter->datagrams, i);
		arrive_update(test, adapter, 1, 0);
		KUNIT_ASSERT_EQ(test, adapter->datagrams, i + 1);
	}
	KUNIT_EXPECT_EQ(test, adapter->granted, rounds);
	KUNIT_EXPECT_EQ(test, kfifo_len(&adapter->posted), RDS_RDMA_RESERVE);
	rig_expect_read(test, 0, 0);

	WRITE_ONCE(rig->no_service, false);
	rig_settle(rig_path(test, RIG_PEER));
	rig_expect_read(test, 1, held);
}

static void wild_recall_costs_only_the_spare_credits(struct kunit *test)
{
	struct adapter *adapter = plug_sending(test);

	establish_with(test, adapter, NR_BUFS);
	arrive_update(test, adapter, 0, U64_MAX);
	KUNIT_EXPECT_EQ(test, adapter->sends, NR_BUFS - RDS_RDMA_RESERVE);
	arrive_update(test, adapter, NR_BUFS, 0);
	KUNIT_EXPECT_EQ(test, adapter->sends, NR_BUFS - RDS_RDMA_RESERVE);
}

static int recv_init(struct kunit *test)
{
	/* Made before the rig, so that it is freed after the last link. */
	struct adapter *adapter = kunit_kzalloc(test, sizeof(*adapter), GFP_KERNEL);
	struct rig *rig;

	KUNIT_ASSERT_NOT_NULL(test, adapter);
	if (!ib_uses_virt_dma(&adapter->ibdev))
		kunit_skip(test, "needs CONFIG_INFINIBAND_VIRT_DMA");
	rdma_rig_init(test);
	rig = test->priv;
	rig->data = adapter;
	return 0;
}

static struct kunit_case recv_cases[] = {
	KUNIT_CASE_PARAM(early_data_arrives_once_and_in_order, sides_gen_params),
	KUNIT_CASE(small_buffer_takes_no_large_page),
	KUNIT_CASE(later_data_does_not_overtake),
	KUNIT_CASE(batch_is_delivered_and_posted_again_at_once),
	KUNIT_CASE(failure_in_a_batch_spares_what_precedes_it),
	KUNIT_CASE(message_may_straddle_established),
	KUNIT_CASE(early_data_of_an_incompatible_peer_is_discarded),
	KUNIT_CASE_PARAM(early_frame_is_not_parsed_until_established, bad_frames_gen_params),
	KUNIT_CASE(no_small_buffer_is_posted_while_the_peer_may_send_more),
	KUNIT_CASE(ring_grows_and_shrinks),
	KUNIT_CASE(unread_messages_keep_their_bytes_but_few_buffers),
	KUNIT_CASE(stall_within_a_send_loses_nothing),
	KUNIT_CASE(softirq_and_worker_count_datagrams),
	KUNIT_CASE(first_sends_wait_for_credit),
	KUNIT_CASE(fragments_of_a_message_share_a_doorbell),
	KUNIT_CASE(credits_may_overtake_the_reply),
	KUNIT_CASE(peer_without_credits_is_given_none),
	KUNIT_CASE(link_that_holds_still_earns_and_sends),
	KUNIT_CASE(wild_recall_costs_only_the_spare_credits),
	{}
};

static struct kunit_suite recv_suite = {
	.name = "rds_rdma_recv",
	.init = recv_init,
	.test_cases = recv_cases,
};

kunit_test_suite(recv_suite);
