// SPDX-License-Identifier: GPL-2.0
/* The scripted transport: see rig.h. */

#include <linux/module.h>
#include <linux/net.h>
#include <linux/socket.h>

#include "rig.h"

#define TEST_NET	0xc6120000

static struct rig *rig_of(const struct rds_link *link)
{
	return container_of(rds_attempt(link)->path->trans, struct rig, trans);
}

static struct rig_link *record_find(struct rig *rig, const struct rds_link *link)
{
	unsigned int i;

	lockdep_assert_held(&rig->lock);

	for (i = 0; i < rig->nr_links; i++)
		if (rig->links[i].link == link)
			return &rig->links[i];
	return NULL;
}

/* A link beyond the last record stays silent, and the test times out. */
static struct rig_link *record_add(struct rig *rig, struct rds_link *link)
{
	struct rig_link *rec;

	lockdep_assert_held(&rig->lock);

	if (rig->nr_links == RIG_MAX_LINKS)
		return NULL;
	rec = &rig->links[rig->nr_links++];
	rec->link = link;
	rec->dialled = link->dialled;
	rec->hint = link->hint;
	rec->capacity = RIG_MAX_FRAMES;
	return rec;
}

static int op_owns(struct net *net, const struct rds_endpoint *local)
{
	struct rds_conn_key key = rig_key(RIG_PEER);

	return ipv6_addr_equal(&local->addr, &key.laddr);
}

static void op_start(struct rds_link *link)
{
	struct rig *rig = rig_of(link);
	struct rig_link *rec;

	/* However slow the machine, a handshake expires by rig_expire() only. */
	rds_attempt(link)->path->redial.answer_timeout = 5 * RIG_TIMEOUT;
	if (link->dialled && rig->ops)
		rig->ops->init(link);
	if (link->dialled && READ_ONCE(rig->asks))
		rds_link_request_sent(link);

	spin_lock_bh(&rig->lock);
	rig->nr_dials += link->dialled;
	rec = link->dialled ? record_add(rig, link) : record_find(rig, link);
	if (rec) {
		rec->stage = RIG_STARTED;
		rec->started = jiffies;
	}
	spin_unlock_bh(&rig->lock);
}

static bool op_service(struct rds_link *link)
{
	struct rig *rig = rig_of(link);

	return !rig->ops || READ_ONCE(rig->no_service) || rig->ops->service(link);
}

/* Return: the value of the next item of @type from *@at on, or NULL. */
static const void *find_item(const struct rig_link *rec, u32 *at, u16 type)
{
	struct rds_item item;
	u32 size;

	while ((size = rds_item_decode(&item, rec->items + *at, rec->items_len - *at))) {
		*at += size;
		if (item.type == type)
			return item.value;
	}
	return NULL;
}

static void record_items(struct rig_link *rec, u64 ack, struct rds_message *msg)
{
	u32 at = rec->items_len;

	if (msg->len > sizeof(rec->items) - at)
		return;
	memcpy(rec->items + at, rds_msg_at(msg, 0), msg->len);
	rec->items_len += msg->len;
	if (find_item(rec, &at, RDS_ITEM_REFUSAL))
		rec->ack_at_refusal = max(rec->ack, ack);
}

static void record_service(struct rig_link *rec, const struct rds_hdr *hdr,
			   struct rds_message *msg)
{
	const struct rds_wire_report *report = rds_msg_at(msg, 0);
	struct rig_service *service;

	if (rec->nr_services == RIG_MAX_FRAMES)
		return;
	service = &rec->services[rec->nr_services++];
	service->hdr = *hdr;
	service->report.flags = report->flags;
	if (msg->len >= struct_size(report, outcomes, 1))
		service->outcome = report->outcomes[0];
}

static void record_message(struct rig_link *rec, const struct rds_hdr *hdr,
			   struct rds_message *msg)
{
	struct rig_frame *frame = &rec->frames[rec->nr_frames];

	if (rec->stage < RIG_OPEN || rec->map.control == RDS_CONTROL_PATH)
		rec->map = *hdr;
	rec->stage = max_t(enum rig_stage, rec->stage, RIG_OPEN);
	if (hdr->control == RDS_CONTROL_ITEMS || hdr->control == RDS_CONTROL_PATH)
		record_items(rec, hdr->ack, msg);
	if (rds_hdr_is_service(hdr))
		record_service(rec, hdr, msg);
	if (rds_hdr_is_map(hdr) && hdr->control != RDS_CONTROL_PIECE)
		return;

	frame->hdr = *hdr;
	frame->op = rds_native_ops(msg, hdr);
	if (msg->len >= sizeof(frame->tag))
		memcpy(&frame->tag, rds_msg_at(msg, 0), sizeof(frame->tag));
	rec->nr_frames++;
}

static void op_transmit(struct rds_link *link)
{
	struct rig *rig = rig_of(link);
	struct rds_message *msg;
	struct rig_link *rec;
	struct rds_hdr hdr;

	spin_lock_bh(&rig->lock);
	rec = record_find(rig, link);
	while (rec && rec->nr_frames < rec->capacity) {
		msg = rds_link_next(link, &hdr);
		if (msg)
			record_message(rec, &hdr, msg);
		else if (!rds_link_next_ack(link, &hdr))
			break;
		rec->ack = hdr.ack;
		rds_msg_put(msg);
	}
	spin_unlock_bh(&rig->lock);
}

/* Return: true once the test can no longer reach the link. */
static bool record_let_go(struct rig *rig, struct rig_link *rec)
{
	bool free;

	spin_lock_bh(&rig->lock);
	free = !rec->pins || rig->ending;
	rec->reason = atomic_read(&rec->link->status.reason);
	rec->closer = current;
	rec->stage = free ? RIG_RELEASING : RIG_CLOSING;
	if (free)
		rec->link = NULL;
	spin_unlock_bh(&rig->lock);
	return free;
}

static void frame_op_done(struct rds_link *link, struct rig_frame *frame,
			  int status)
{
	if (frame->op)
		rds_link_op_done(link, frame->op, status);
	frame->op = NULL;
}

static void op_close(struct rds_link *link)
{
	struct rig *rig = rig_of(link);
	struct rig_link *rec;
	unsigned int i;

	spin_lock_bh(&rig->lock);
	rec = record_find(rig, link);
	spin_unlock_bh(&rig->lock);

	/* An idle wait, which no test mistakes for one in the code under test. */
	if (rec)
		wait_event_idle(rig->unpinned, record_let_go(rig, rec));
	if (rig->ops)
		rig->ops->close(link);

	spin_lock_bh(&rig->lock);
	for (i = 0; rec && i < rec->nr_frames; i++)
		frame_op_done(link, &rec->frames[i], RDS_RDMA_DROPPED);
	if (rec)
		rec->stage = RIG_CLOSED;
	spin_unlock_bh(&rig->lock);
}

static const struct rds_transport rig_transport = {
	.name		= "kunit",
	.owner		= THIS_MODULE,
	.id		= RDS_TRANS_GAP,
	.nr_lanes	= 1,
	.link_size	= sizeof(struct rds_link),
	.owns		= op_owns,
	.dial		= op_start,
	.accept		= op_start,
	.service	= op_service,
	.transmit	= op_transmit,
	.close		= op_close,
};

struct rds_conn_key rig_key(enum rig_host peer)
{
	struct rds_conn_key key = { .transport = RDS_TRANS_GAP };

	ipv6_addr_set_v4mapped(htonl(TEST_NET + RIG_SELF), &key.laddr);
	ipv6_addr_set_v4mapped(htonl(TEST_NET + peer), &key.faddr);
	return key;
}

static struct sockaddr_in host_name(enum rig_host host, u16 port)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(TEST_NET + host),
	};
}

static void rig_stop(void *data)
{
	struct rig *rig = data;
	struct rds_conn_key key;
	enum rig_host peer;

	rig_unpin_all(rig);
	rds_transport_unregister(&rig->trans);

	mutex_lock(&rig->rn->conn_lock);
	for (peer = RIG_SMALLER; peer < RIG_NR_HOSTS; peer++) {
		key = rig_key(peer);
		rds_tomb_forget(rig->rn, &key);
	}
	mutex_unlock(&rig->rn->conn_lock);
}

KUNIT_DEFINE_ACTION_WRAPPER(release_socket, sock_release, struct socket *);

/* Return: the new socket, which the test uses from now on. */
struct socket *rig_open_socket(struct kunit *test, u16 port)
{
	struct sockaddr_in name = host_name(RIG_SELF, port);
	struct rig *rig = test->priv;
	int err, id = RDS_TRANS_GAP;

	err = sock_create_kern(&init_net, AF_RDS, SOCK_SEQPACKET, 0, &rig->sock) ?:
	      kunit_add_action_or_reset(test, release_socket, rig->sock) ?:
	      rig->sock->ops->setsockopt(rig->sock, SOL_RDS, SO_RDS_TRANSPORT,
					 KERNEL_SOCKPTR(&id), sizeof(id)) ?:
	      kernel_bind(rig->sock, (struct sockaddr_unsized *)&name, sizeof(name));
	KUNIT_ASSERT_EQ(test, err, 0);
	return rig->sock;
}

void rig_close_socket(struct kunit *test)
{
	struct rig *rig = test->priv;

	kunit_release_action(test, release_socket, rig->sock);
	rig->sock = NULL;
}

void rig_start(struct kunit *test, const struct rig_ops *ops)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(test, rig);
	if (!rds_extensions_enabled())
		kunit_skip(test, "the extensions are turned off");

	test->priv = rig;
	rig->trans = rig_transport;
	if (ops)
		rig->trans.link_size = ops->link_size;
	rig->ops = ops;
	rig->peer_port = RIG_PEER_PORT;
	rig->features = RDS_FEATURES;
	rig->rn = rds_pernet(&init_net);
	spin_lock_init(&rig->lock);
	init_waitqueue_head(&rig->unpinned);
	for (i = 0; i < RDS_NR_COUNTERS; i++)
		rig->before.value[i] = rds_counter_sum(&rig->rn->stats->value[i]);

	KUNIT_ASSERT_EQ(test, rds_transport_register(&rig->trans), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, rig_stop, rig), 0);
	/* The cases decide when an ack is sent. */
	rig_set_sysctl(test, &rig->rn->sysctl.ack_delay_ms, 0);
	rig_open_socket(test, RIG_PORT);
}

int rig_init(struct kunit *test)
{
	rig_start(test, NULL);
	return 0;
}

struct saved_sysctl {
	int *sysctl;
	int value;
};

static void restore_sysctl(void *data)
{
	struct saved_sysctl *saved = data;

	WRITE_ONCE(*saved->sysctl, saved->value);
}

void rig_set_sysctl(struct kunit *test, int *sysctl, int value)
{
	struct saved_sysctl *saved = kunit_kmalloc(test, sizeof(*saved), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, saved);
	*saved = (struct saved_sysctl){ .sysctl = sysctl, .value = *sysctl };
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, restore_sysctl, saved), 0);
	WRITE_ONCE(*sysctl, value);
}

u64 rig_counter(struct kunit *test, enum rds_counter counter)
{
	struct rig *rig = test->priv;

	return rds_counter_sum(&rig->rn->stats->value[counter]) -
	       rig->before.value[counter];
}

/* Return: 0, or the error of a send that does not wait. */
int rig_try_send_data(struct kunit *test, enum rig_host peer, void *data, size_t len,
		      struct cmsghdr *cmsg)
{
	struct rig *rig = test->priv;
	struct sockaddr_in name = host_name(peer, rig->peer_port);
	struct kvec vec = { .iov_base = data, .iov_len = len };
	struct msghdr mh = {
		.msg_name = &name,
		.msg_namelen = sizeof(name),
		.msg_control = cmsg,
		.msg_controllen = cmsg ? cmsg->cmsg_len : 0,
		.msg_flags = MSG_DONTWAIT,
	};
	int ret = kernel_sendmsg(rig->sock, &mh, &vec, 1, len);

	return ret == len ? 0 : ret ?: -EIO;
}

int rig_try_send(struct kunit *test, enum rig_host peer, u32 tag)
{
	return rig_try_send_data(test, peer, &tag, sizeof(tag), NULL);
}

int rig_try_send_cmsg(struct kunit *test, enum rig_host peer, u32 tag, int type,
		      const void *data, size_t len)
{
	struct cmsghdr *cmsg = kunit_kzalloc(test, CMSG_SPACE(len), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, cmsg);
	cmsg->cmsg_len = CMSG_LEN(len);
	cmsg->cmsg_level = SOL_RDS;
	cmsg->cmsg_type = type;
	memcpy(CMSG_DATA(cmsg), data, len);
	return rig_try_send_data(test, peer, &tag, sizeof(tag), cmsg);
}

void rig_send(struct kunit *test, enum rig_host peer, u32 tag)
{
	KUNIT_ASSERT_EQ(test, rig_try_send(test, peer, tag), 0);
}

/* Return: the whole length of the next datagram, or -EAGAIN. */
int rig_read(struct kunit *test, void *data, size_t len)
{
	struct kvec vec = { .iov_base = data, .iov_len = len };
	struct rig *rig = test->priv;
	struct msghdr mh = {};

	return kernel_recvmsg(rig->sock, &mh, &vec, 1, len, MSG_DONTWAIT | MSG_TRUNC);
}

/* The socket gets @count datagrams with tags from @first on, and no other. */
void rig_expect_read(struct kunit *test, u32 first, u32 count)
{
	u32 i, tag;
	int len;

	for (i = 0; i < count; i++) {
		RIG_AWAIT(test, (len = rig_read(test, &tag, sizeof(tag))) != -EAGAIN);
		KUNIT_ASSERT_EQ(test, len, sizeof(tag));
		KUNIT_ASSERT_EQ(test, tag, first + i);
	}
	KUNIT_ASSERT_EQ(test, rig_read(test, &tag, sizeof(tag)), -EAGAIN);
}

KUNIT_DEFINE_ACTION_WRAPPER(put_conn, rds_conn_put, struct rds_conn *);

/* Return: the first lane to @peer, whose connection is created if need be. */
struct rds_path *rig_path(struct kunit *test, enum rig_host peer)
{
	struct rds_conn_key key = rig_key(peer);
	struct rig *rig = test->priv;
	struct rds_conn *conn;

	conn = rds_conn_get(rig->rn, &rig->trans, &key, NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, conn);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, put_conn, conn), 0);
	return conn->paths;
}

enum rds_state rig_state(struct rds_path *path)
{
	enum rds_state state;

	spin_lock_bh(path->lock);
	state = path->state;
	spin_unlock_bh(path->lock);
	return state;
}

/* Let the worker do all that is due, to show that something does not happen. */
void rig_settle(struct rds_path *path)
{
	rds_path_kick(path);
	flush_delayed_work(&path->work);
}

/* Skip the time up to the deadline of the lane's state. */
void rig_expire(struct rds_path *path)
{
	rig_settle(path);
	disable_delayed_work_sync(&path->work);
	path->redial.parked_at -= path->deadline - jiffies;
	path->deadline = jiffies;
	path->redial.not_before = jiffies;
	enable_delayed_work(&path->work);
	rds_path_kick(path);
}

unsigned int rig_dials(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned int count;

	spin_lock_bh(&rig->lock);
	count = rig->nr_dials;
	spin_unlock_bh(&rig->lock);
	return count;
}

static struct rig_link *claim_dialled(struct rig *rig)
{
	struct rig_link *rec = NULL;
	unsigned int i;

	spin_lock_bh(&rig->lock);
	for (i = 0; i < rig->nr_links && !rec; i++)
		if (rig->links[i].dialled && !rig->links[i].claimed)
			rec = &rig->links[i];
	if (rec)
		rec->claimed = true;
	spin_unlock_bh(&rig->lock);
	return rec;
}

/* Wait for the next link that the core dials. */
struct rig_link *rig_dialled(struct kunit *test)
{
	struct rig_link *rec;

	RIG_AWAIT(test, (rec = claim_dialled(test->priv)));
	return rec;
}

static struct rig_link *request(struct kunit *test, enum rig_host peer, unsigned int index,
				bool legacy, const struct rds_join *join)
{
	struct rds_conn_key key = rig_key(peer);
	struct rig *rig = test->priv;
	struct rds_link *link;
	struct rig_link *rec;

	link = rds_link_alloc(&rig->trans, &init_net, &key);
	KUNIT_ASSERT_NOT_NULL(test, link);
	link->key.tos = rig->tos;
	link->legacy = legacy;
	link->joins = join;
	if (join)
		link->join = *join;

	spin_lock_bh(&rig->lock);
	rec = record_add(rig, link);
	spin_unlock_bh(&rig->lock);
	if (!rec)
		rds_link_free(link);
	KUNIT_ASSERT_NOT_NULL(test, rec);

	if (rig->ops)
		rig->ops->init(link);
	if (!rds_link_incoming(&rig->trans, link, index))
		return rec;

	spin_lock_bh(&rig->lock);
	rec->link = NULL;
	spin_unlock_bh(&rig->lock);
	rds_link_free(link);
	return NULL;
}

/* Return: the link that @peer asks for, or NULL if the core refuses it. */
struct rig_link *rig_try_request(struct kunit *test, enum rig_host peer,
				 unsigned int index, bool legacy)
{
	return request(test, peer, index, legacy, NULL);
}

/* Likewise, for a standby that comes @from an address with a @token. */
struct rig_link *rig_try_join(struct kunit *test, enum rig_host from, u64 token)
{
	return request(test, from, 0, false, &(struct rds_join){ token, RDS_TRANS_GAP });
}

/* Likewise, in answer to a knock. */
struct rig_link *rig_try_answer(struct kunit *test, enum rig_host from, u64 token)
{
	return request(test, from, 0, false, &(struct rds_join){ token, RDS_TRANS_GAP, true });
}

/* Wait until the core has accepted a request of @peer. */
struct rig_link *rig_request(struct kunit *test, enum rig_host peer)
{
	struct rig_link *rec = rig_try_request(test, peer, 0, false);

	KUNIT_ASSERT_NOT_NULL(test, rec);
	RIG_AWAIT(test, rig_stage(test, rec) >= RIG_STARTED);
	return rec;
}

enum rig_stage rig_stage(struct kunit *test, const struct rig_link *rec)
{
	struct rig *rig = test->priv;
	enum rig_stage stage;

	spin_lock_bh(&rig->lock);
	stage = rec->stage;
	spin_unlock_bh(&rig->lock);
	return stage;
}

/* Make the close of a link stick, and so keep the link safe to use. */
struct rds_link *rig_pin(struct kunit *test, struct rig_link *rec)
{
	struct rig *rig = test->priv;
	struct rds_link *link;

	spin_lock_bh(&rig->lock);
	rec->pins++;
	link = rec->link;
	spin_unlock_bh(&rig->lock);

	KUNIT_ASSERT_NOT_NULL_MSG(test, link, "closed, reason %d", rec->reason);
	return link;
}

void rig_unpin(struct kunit *test, struct rig_link *rec)
{
	struct rig *rig = test->priv;

	spin_lock_bh(&rig->lock);
	rec->pins--;
	spin_unlock_bh(&rig->lock);
	wake_up_all(&rig->unpinned);
}

void rig_unpin_all(struct rig *rig)
{
	spin_lock_bh(&rig->lock);
	rig->ending = true;
	spin_unlock_bh(&rig->lock);
	wake_up_all(&rig->unpinned);
}

/* Complete the handshake, and wait until the link is open. */
void rig_establish(struct kunit *test, struct rig_link *rec)
{
	RIG_AWAIT(test, rig_stage(test, rec) >= RIG_STARTED);
	rds_link_established(rig_pin(test, rec));
	rig_unpin(test, rec);
	RIG_AWAIT(test, rig_stage(test, rec) >= RIG_OPEN);
	KUNIT_ASSERT_EQ(test, rig_stage(test, rec), RIG_OPEN);
}

/* Return: an open link that @peer has asked for. */
struct rig_link *rig_connect(struct kunit *test, enum rig_host peer)
{
	struct rig_link *rec = rig_request(test, peer);

	rig_establish(test, rec);
	return rec;
}

void rig_drop(struct kunit *test, struct rig_link *rec, enum rds_reason reason)
{
	rds_link_drop(rig_pin(test, rec), reason);
	rig_unpin(test, rec);
}

void rig_expect_closed(struct kunit *test, struct rig_link *rec,
		       enum rds_reason reason)
{
	RIG_AWAIT(test, rig_stage(test, rec) == RIG_CLOSED);
	KUNIT_ASSERT_EQ(test, rec->reason, reason);
}

static unsigned int nr_frames(struct rig *rig, const struct rig_link *rec)
{
	unsigned int count;

	spin_lock_bh(&rig->lock);
	count = rec->nr_frames;
	spin_unlock_bh(&rig->lock);
	return count;
}

/* Wait until the link has taken its datagram number @index. */
const struct rig_frame *rig_frame(struct kunit *test, struct rig_link *rec,
				  unsigned int index)
{
	RIG_AWAIT(test, nr_frames(test->priv, rec) > index);
	return &rec->frames[index];
}

static bool has_service(struct rig *rig, const struct rig_link *rec)
{
	bool has;

	spin_lock_bh(&rig->lock);
	has = rec->nr_services > rec->services_read;
	spin_unlock_bh(&rig->lock);
	return has;
}

/* Wait for the link's next frame of a served operation, which must have @control. */
struct rig_service rig_service(struct kunit *test, struct rig_link *rec, u8 control)
{
	RIG_AWAIT(test, has_service(test->priv, rec));
	KUNIT_ASSERT_EQ(test, rec->services[rec->services_read].hdr.control, control);
	return rec->services[rec->services_read++];
}

static const void *next_item(struct rig *rig, struct rig_link *rec, u16 type)
{
	const void *value;

	spin_lock_bh(&rig->lock);
	value = find_item(rec, &rec->items_read, type);
	spin_unlock_bh(&rig->lock);
	return value;
}

/* Return: how many items of @type the link has taken so far. */
unsigned int rig_nr_items(struct kunit *test, struct rig_link *rec, u16 type)
{
	struct rig *rig = test->priv;
	unsigned int count = 0;
	u32 at = 0;

	spin_lock_bh(&rig->lock);
	while (find_item(rec, &at, type))
		count++;
	spin_unlock_bh(&rig->lock);
	return count;
}

/* Wait until the link has taken another item of @type. Return: its value. */
const void *rig_item(struct kunit *test, struct rig_link *rec, u16 type)
{
	const void *value;

	RIG_AWAIT(test, (value = next_item(test->priv, rec, type)));
	return value;
}

void rig_set_capacity(struct kunit *test, struct rig_link *rec, unsigned int capacity)
{
	struct rig *rig = test->priv;

	spin_lock_bh(&rig->lock);
	rec->capacity = capacity;
	spin_unlock_bh(&rig->lock);
	op_transmit(rig_pin(test, rec));
	rig_unpin(test, rec);
}

u64 rig_last_ack(struct kunit *test, const struct rig_link *rec)
{
	struct rig *rig = test->priv;
	u64 ack;

	spin_lock_bh(&rig->lock);
	ack = rec->ack;
	spin_unlock_bh(&rig->lock);
	return ack;
}

/* The device ends the operation of datagram number @index. */
void rig_op_done(struct kunit *test, struct rig_link *rec, unsigned int index,
		 int status)
{
	KUNIT_ASSERT_NOT_NULL(test, rig_frame(test, rec, index)->op);
	frame_op_done(rig_pin(test, rec), &rec->frames[index], status);
	rig_unpin(test, rec);
}

/* @chunk is the payload, or each RDS_MSG_CHUNK of it. */
void rig_receive_frame(struct kunit *test, struct rig_link *rec,
		       const struct rds_hdr *hdr, const void *chunk)
{
	struct rds_link *link = rig_pin(test, rec);
	struct rds_message *msg = rds_msg_alloc(hdr->len, GFP_KERNEL);
	bool taken = false;
	int err = 0;

	KUNIT_ASSERT_NOT_NULL(test, msg);
	while (!err && msg->filled < msg->len)
		err = rds_msg_append(msg, chunk, min(msg->len, RDS_MSG_CHUNK),
				     GFP_KERNEL);

	if (!err && rds_link_is_open(link)) {
		rds_link_heard(link, hdr->ack);
		taken = rds_link_receive(link, hdr, msg);
	}
	if (!taken)
		rds_msg_put(msg);
	op_transmit(link);
	rig_unpin(test, rec);
	KUNIT_ASSERT_TRUE(test, taken);
}

void rig_receive_item(struct kunit *test, struct rig_link *rec, u16 type, const void *value,
		      u16 len)
{
	struct rds_hdr hdr = { .flags = RDS_HDR_CONG_MAP, .control = RDS_CONTROL_ITEMS };
	u8 frame[32];

	KUNIT_ASSERT_LE(test, len, sizeof(frame) - sizeof(struct rds_wire_item));
	hdr.len = rds_item_encode(frame, type, value, len);
	rig_receive_frame(test, rec, &hdr, frame);
}

void rig_receive_number(struct kunit *test, struct rig_link *rec, u16 type, u64 number)
{
	__be64 value = cpu_to_be64(number);

	rig_receive_item(test, rec, type, &value, sizeof(value));
}

/* The peer's opening map; that of a legacy peer if @incarnation is 0. */
void rig_greet(struct kunit *test, struct rig_link *rec, u64 incarnation)
{
	struct rds_hdr hdr = { .len = RDS_CONG_MAP_LEN, .flags = RDS_HDR_CONG_MAP };
	struct rds_greeting hello = {
		.incarnation = incarnation,
		.heartbeat_ms = 10 * MSEC_PER_SEC,
		.features = ((struct rig *)test->priv)->features,
	};

	if (incarnation)
		rds_greeting_encode(&hdr, &hello);
	rig_receive_frame(test, rec, &hdr, page_address(ZERO_PAGE(0)));
}

/* Return: an open link on which RIG_PEER has greeted; as a legacy peer for 0. */
struct rig_link *rig_meet(struct kunit *test, u64 incarnation)
{
	struct rig_link *rec = rig_try_request(test, RIG_PEER, 0, !incarnation);

	KUNIT_ASSERT_NOT_NULL(test, rec);
	rig_establish(test, rec);
	rig_greet(test, rec, incarnation);
	return rec;
}

void rig_receive(struct kunit *test, struct rig_link *rec, u64 seq, u8 flags,
		 u32 tag)
{
	struct rds_hdr hdr = {
		.seq = seq,
		.len = sizeof(tag),
		.sport = RIG_PEER_PORT,
		.dport = RIG_PORT,
		.flags = flags,
	};

	rig_receive_frame(test, rec, &hdr, &tag);
}

void rig_ack(struct kunit *test, struct rig_link *rec, u64 ack)
{
	rds_link_heard(rig_pin(test, rec), ack);
	rig_unpin(test, rec);
}
