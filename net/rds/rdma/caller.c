// SPDX-License-Identifier: GPL-2.0
/*
 * Requests that wait for their host to say who sent them.
 *
 * Any program can send a request, and one with an AF_IB id writes the source
 * port itself. Only the kernel can answer on RDS's own port, so we ask there.
 * No answer is remembered, as a host may be upgraded at any time.
 * See Documentation/networking/rds/internals/negotiation.rst.
 *
 * As for a link, CM events only report, and a work item acts.
 */

#include <linux/random.h>
#include <linux/wait_bit.h>
#include <rdma/ib_cm.h>

#include "caller.h"
#include "iwarp.h"
#include "stats.h"
#include "ops.h"

/* Long enough for the CM to resend a query once. */
#define HOLD_TIME	(6 * HZ)
/* From half of this on, each new request evicts the oldest. */
#define MAX_CALLERS	4096
/*
 * A CM that sees one QP number in two requests ends the older connection, so
 * queries name a number that no connection has. If that is taken, by another query
 * or on purpose, they draw one from above what devices give out.
 */
#define QUERY_QPN	1
#define SPARE_QPN_MIN	0xf00000
#define SPARE_QPN_MAX	0xfffffe
#define MAX_QUERIES	4

/**
 * struct caller - a request that is held
 * @node: on the list of callers, unless evicted
 * @work: asks, decides and frees
 * @rl: the link that is asked for, which the core has not seen
 * @origin: the queue pair that the request names
 * @query: the CM id with which we ask, or NULL
 * @routing: the device whose removal waits while @query resolves its route, or NULL
 * @queries: how often we have asked
 * @deadline: for the answer
 * @answer: set by the handler of @query
 * @withdrawn: the request is to be refused, whatever the answer
 */
struct caller {
	struct list_head node;
	struct delayed_work work;
	struct rds_rdma_link *rl;
	struct rds_rdma_origin origin;
	struct rdma_cm_id *query;
	struct rds_rdma_device *routing;
	unsigned int queries;
	unsigned long deadline;
	enum rds_rdma_answer answer;
	bool withdrawn;
};

static struct workqueue_struct *workqueue;

/* Guards the list of callers, which has the oldest first. */
static DEFINE_MUTEX(callers_lock);
static LIST_HEAD(callers);
static atomic_t nr_callers;

static void caller_withdraw(struct caller *c)
{
	WRITE_ONCE(c->withdrawn, true);
	mod_delayed_work(workqueue, &c->work, 0);
}

/* Before a reply, every event means that the request or its device has gone. */
static int on_held_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	caller_withdraw(id->context);
	return 0;
}

static int query_send(struct caller *c, struct rdma_cm_id *id)
{
	const struct rds_conn_key *key = &c->rl->link.key;
	u8 data[RDS_RDMA_HELLO_MAX];
	struct rdma_conn_param param = {
		.private_data = data,
		.qp_num = c->queries == 1 ? QUERY_QPN :
			  get_random_u32_inclusive(SPARE_QPN_MIN, SPARE_QPN_MAX),
	};

	param.private_data_len = rds_rdma_query_encode(data, &key->laddr,
						       &key->faddr, &c->origin);
	rds_rdma_stat_inc(query_sent);
	return rdma_connect_locked(id, &param);
}

static enum rds_rdma_answer query_rejected(const struct rdma_cm_event *event)
{
	switch (event->status) {
	case IB_CM_REJ_CONSUMER_DEFINED:
		return rds_rdma_judge_answer(event->param.conn.private_data,
					     event->param.conn.private_data_len);
	case IB_CM_REJ_INVALID_SERVICE_ID:
		return RDS_RDMA_ANSWER_NO_RDS;
	case IB_CM_REJ_STALE_CONN:
		return RDS_RDMA_ANSWER_AGAIN;
	default:
		return RDS_RDMA_ANSWER_NONE;
	}
}

/* A host that cannot vouch for a request speaks at least only for its own port. */
static bool query_reached_origin(const struct caller *c, struct rdma_cm_id *id)
{
	/* On Omni-Path, the CM may write a LID over the GID of a request. */
	return !memcmp(id->route.path_rec->dgid.raw, c->origin.gid,
		       sizeof(c->origin.gid)) ||
	       rdma_cap_opa_ah(id->device, id->port_num);
}

static void query_routed(struct caller *c)
{
	if (c->routing)
		rds_count_down(&c->routing->nr_routing);
	c->routing = NULL;
}

/* Return: false if no event will follow. */
static bool query_route(struct caller *c, struct rdma_cm_id *id)
{
	c->routing = rds_rdma_device_begin_routing(id->device);
	if (c->routing && rdma_resolve_route(id, RDS_RDMA_ROUTE_TIMEOUT_MS))
		query_routed(c);
	return c->routing;
}

static int on_query_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	enum rds_rdma_answer answer = RDS_RDMA_ANSWER_NONE;
	struct caller *c = id->context;

	if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED ||
	    event->event == RDMA_CM_EVENT_ROUTE_ERROR)
		query_routed(c);
	if (READ_ONCE(c->answer) != RDS_RDMA_ANSWER_PENDING)
		return 0;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		/* The address may have moved to such a device since the request came. */
		if (!rds_rdma_is_iwarp(id->device) && query_route(c, id))
			return 0;
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (!query_send(c, id))
			return 0;
		break;
	case RDMA_CM_EVENT_REJECTED:
		answer = query_rejected(event);
		if ((answer == RDS_RDMA_ANSWER_LEGACY ||
		     answer == RDS_RDMA_ANSWER_NO_RDS) && !query_reached_origin(c, id))
			answer = RDS_RDMA_ANSWER_DISOWNED;
		break;
	default:
		break;
	}
	WRITE_ONCE(c->answer, answer);
	mod_delayed_work(workqueue, &c->work, 0);
	return 0;
}

static void query_end(struct caller *c)
{
	if (c->query)
		rdma_destroy_id(c->query);
	c->query = NULL;
	query_routed(c);
}

/* Return: false if no answer will come. */
static bool query_begin(struct caller *c)
{
	const struct rds_link *link = &c->rl->link;
	struct rdma_cm_id *id;

	query_end(c);
	if (c->queries++ == MAX_QUERIES)
		return false;

	id = rdma_create_id(link->net, on_query_event, c, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return false;
	c->query = id;
	WRITE_ONCE(c->answer, RDS_RDMA_ANSWER_PENDING);
	return !rds_rdma_resolve(id, &link->key, NULL);
}

/* The id's handler is locked. Return: 0 if the core now owns link and id. */
static enum rds_rdma_refusal hand_over(struct rds_rdma_link *rl)
{
	int err;

	rl->id->event_handler = rds_rdma_cm_handler;
	rl->id->context = rl;
	err = rds_link_incoming(&rds_rdma_transport, &rl->link, rl->link.index);
	if (!err)
		return 0;
	rl->id->context = NULL;
	return err == -EACCES ? RDS_RDMA_REFUSE_ADDRESS : RDS_RDMA_REFUSE_BUSY;
}

/* Hand the link to the core, or end it. No event reaches @c afterwards. */
static void caller_decide(struct caller *c)
{
	struct rds_rdma_link *rl = c->rl;
	enum rds_rdma_refusal refusal;

	refusal = rds_rdma_judge_caller(c->answer, !rl->link.unproven,
					rds_caller_policy(rl->link.net) ==
					RDS_CALLERS_REFUSE);

	rds_rdma_link_lock_id(rl);
	if (READ_ONCE(c->withdrawn))
		refusal = RDS_RDMA_REFUSE_BUSY;
	else if (!refusal)
		refusal = hand_over(rl);
	rds_rdma_link_unlock_id(rl);
	if (!refusal)
		return;

	/* A kernel also disowns a request that it gave up, which is no news. */
	if (refusal == RDS_RDMA_REFUSE_UNTRUSTED && rl->link.unproven)
		rds_peer_refused(rl->link.net, &rl->link.key, RDS_REASON_UNTRUSTED);
	rds_rdma_refuse(rl->id, refusal);
	rdma_destroy_id(rl->id);
	rds_link_free(&rl->link);
}

/* Return: true if there is an answer to wait for. */
static bool caller_waits(struct caller *c)
{
	enum rds_rdma_answer answer = READ_ONCE(c->answer);

	if (READ_ONCE(c->withdrawn) || time_after_eq(jiffies, c->deadline))
		return false;
	if (answer == RDS_RDMA_ANSWER_AGAIN)
		return query_begin(c);
	return answer == RDS_RDMA_ANSWER_PENDING;
}

static void caller_work(struct work_struct *work)
{
	struct caller *c = container_of(to_delayed_work(work), struct caller, work);

	if (caller_waits(c)) {
		/* Does nothing if there was an event meanwhile. */
		queue_delayed_work(workqueue, &c->work,
				   max_t(long, c->deadline - jiffies, 0));
		return;
	}

	query_end(c);
	caller_decide(c);

	mutex_lock(&callers_lock);
	list_del(&c->node);
	mutex_unlock(&callers_lock);
	cancel_delayed_work(&c->work);
	kfree(c);
	rds_count_down(&nr_callers);
}

static void evict_oldest(void)
{
	struct caller *c = list_first_entry(&callers, struct caller, node);

	lockdep_assert_held(&callers_lock);

	list_del_init(&c->node);
	caller_withdraw(c);
}

static enum rds_rdma_refusal caller_hold(struct rds_rdma_link *rl, u32 qpn)
{
	struct caller *c;
	int count;

	count = atomic_inc_return(&nr_callers);
	c = count <= MAX_CALLERS ? kzalloc_obj(*c) : NULL;
	if (!c) {
		rds_count_down(&nr_callers);
		return RDS_RDMA_REFUSE_BUSY;
	}

	INIT_DELAYED_WORK(&c->work, caller_work);
	c->rl = rl;
	c->origin = rds_rdma_origin(qpn, rl->id->route.path_rec->dgid.raw);
	c->deadline = jiffies + HOLD_TIME;
	c->answer = RDS_RDMA_ANSWER_AGAIN;
	rl->id->event_handler = on_held_event;
	rl->id->context = c;

	mutex_lock(&callers_lock);
	if (count > MAX_CALLERS / 2 && !list_empty(&callers))
		evict_oldest();
	list_add_tail(&c->node, &callers);
	queue_delayed_work(workqueue, &c->work, 0);
	mutex_unlock(&callers_lock);
	return 0;
}

static enum rds_rdma_refusal distrust(struct rds_rdma_link *rl)
{
	rds_peer_refused(rl->link.net, &rl->link.key, RDS_REASON_UNTRUSTED);
	return RDS_RDMA_REFUSE_UNTRUSTED;
}

/* No older kernel calls over iWARP, and the source port is TCP's own: nobody is asked. */
static enum rds_rdma_refusal admit_iwarp(struct rds_rdma_link *rl, enum rds_caller_policy policy)
{
	if (rl->link.unproven && policy != RDS_CALLERS_ACCEPT)
		return distrust(rl);
	if (!rl->tx.credited)
		return RDS_RDMA_REFUSE_VERSION;
	return rds_rdma_iwarp_crosses(&rl->link) ? RDS_RDMA_REFUSE_BUSY : hand_over(rl);
}

/*
 * Hand @rl to the core, at once or when its host has vouched for the request,
 * which names @qpn. Context: the CM handler of that request.
 * Return: 0 if the link and its id are taken over, or why the peer is refused.
 */
enum rds_rdma_refusal rds_rdma_admit(struct rds_rdma_link *rl, u32 qpn)
{
	enum rds_caller_policy policy = rds_caller_policy(rl->link.net);

	if (rl->iwarp)
		return admit_iwarp(rl, policy);
	if (policy == RDS_CALLERS_ACCEPT)
		return hand_over(rl);
	if (policy == RDS_CALLERS_CHECK || !rl->link.unproven)
		return caller_hold(rl, qpn);
	return distrust(rl);
}

int __init rds_rdma_callers_init(void)
{
	workqueue = alloc_workqueue("rds_rdma", WQ_UNBOUND, 0);
	return workqueue ? 0 : -ENOMEM;
}

/* The listeners are gone. The core gets no link after this, and no peer waited for. */
void rds_rdma_callers_drop(void)
{
	mutex_lock(&callers_lock);
	while (!list_empty(&callers))
		evict_oldest();
	mutex_unlock(&callers_lock);

	wait_var_event(&nr_callers, !atomic_read(&nr_callers));
}

void rds_rdma_callers_exit(void)
{
	destroy_workqueue(workqueue);
}
