// SPDX-License-Identifier: GPL-2.0
/* The sending half of a node's application, and of the socket layer above the core. */

#include "conn/lanes.h"
#include "conn/send.h"
#include "path/dialler.h"
#include "world.h"

#define SEND_INTERVAL	500

/* These are the same for both nodes, and throughout a search. */
static struct sock socks[NR_SOCKETS];
static struct rds_mem mem;

void app_wake(void)
{
	this_app()->woken = this_app()->nr_blocked;
}

static void wake_socket(struct sock *sk)
{
	if (sk == &socks[socket_of(self, this_node()->ledger.nr_sent)])
		app_wake();
}

void app_start(void)
{
	struct application *app = this_app();
	struct rds_net *rn = &this_node()->rn;

	memset(app, 0, sizeof(*app));
	app->send_at = NEVER;
	ports_open();

	mutex_lock(&rn->conn_lock);
	for (unsigned int i = 0; i < NR_SOCKETS; i++) {
		struct rds_sender *sender = &app->senders[i];

		socks[i].sk_sndbuf = 2 * (world.scenario->sndbuf ?: 4 * MAX_DATAGRAMS);
		socks[i].sk_state_change = wake_socket;
		socks[i].sk_write_space = wake_socket;
		sender->sk = &socks[i];
		sender->rn = rn;
		sender->mem = &mem;
		sender->dialler = rds_dialler_get(rn, NULL);
		rds_waiter_init(&sender->waiter, sender->sk);
		INIT_LIST_HEAD(&sender->queue);
	}
	mutex_unlock(&rn->conn_lock);
}

void app_plan(unsigned int nr_later)
{
	this_app()->nr_later = nr_later;
	this_app()->send_at = nr_later ? world.now + SEND_INTERVAL : NEVER;
}

static void push_op(struct rds_message *msg, enum rds_op_type type)
{
	struct rds_op *op = kzalloc(sizeof(*op), 0);

	op->type = type;
	op->key = number_of(msg);
	op->msg = msg;
	op->next = msg->tx.ops;
	msg->tx.ops = op;
}

static struct rds_message *build(unsigned int number)
{
	struct rds_message *msg = rds_msg_alloc(1, 0);
	unsigned int traits = traits_of(self, number);

	rds_msg_append(msg, &(u8){ number }, 1, 0);
	msg->tx.sport = FIRST_PORT + socket_of(self, number);
	msg->tx.dport = DATA_PORT + port_of(self, number);
	msg->tx.silent = traits & SILENT;
	if (traits & ATOMIC)
		push_op(msg, RDS_OP_FADD);
	if (traits & (WRITE | READ)) {
		push_op(msg, traits & WRITE ? RDS_OP_WRITE : RDS_OP_READ);
		msg->tx.ops->fence = traits & FENCE;
		msg->tx.ext = RDS_EXT_RDMA;
	}
	return msg;
}

static void unbuild(struct rds_message *msg)
{
	for (struct rds_op *op; (op = msg->tx.ops); kfree(op))
		msg->tx.ops = op->next;
	rds_msg_put(msg);
}

/* Return: as rds_send_commit(). Nothing else can run, so a dying connection fails it. */
static int commit(unsigned int number)
{
	struct rds_conn_key key = node_key(self);
	struct rds_message *msg;
	struct rds_conn *conn;
	int err;

	conn = rds_conn_get(&this_node()->rn, node_transport(), &key, NULL);
	if (IS_ERR(conn))
		return PTR_ERR(conn);
	msg = build(number);
	err = rds_send_commit(&this_app()->senders[socket_of(self, number)], &key, msg, true);
	if (err)
		unbuild(msg);
	rds_conn_put(conn);
	return err;
}

/* Return: false if sendmsg() sleeps. */
static bool try_send(void)
{
	struct ledger *ledger = &this_node()->ledger;
	int err = 0;

	assert(ledger->nr_sent < MAX_DATAGRAMS);
	note("application sends datagram %u%s", ledger->nr_sent,
	     trace_traits(self, ledger->nr_sent));
	if (is_ours(self))
		err = commit(ledger->nr_sent);
	else if (!world.tcp)
		rdma_legacy_send(ledger->nr_sent);
	else if (!tcp_legacy_send(ledger->nr_sent))
		err = -EAGAIN;

	if (err == -ENOBUFS)
		rds_stat_inc(&this_node()->rn, cong_send_blocked);
	else if (err == -EAGAIN && is_ours(self))
		rds_stat_inc(&this_node()->rn, send_queue_full);
	if (err)
		note("the send %s", err == -ENOBUFS || err == -EAGAIN ? "sleeps" : "fails");
	else
		check_sent();
	return err != -ENOBUFS && err != -EAGAIN;
}

void app_resume(void)
{
	struct application *app = this_app();

	app->woken = false;
	while (app->nr_blocked && try_send())
		app->nr_blocked--;
}

/* One thread sends, so only a wake-up lets a send pass one that sleeps. */
void app_send(void)
{
	if (!this_app()->nr_blocked++)
		app_resume();
}

void app_send_later(void)
{
	do {
		app_plan(this_app()->nr_later - 1);
		app_send();
	} while (this_app()->nr_later && world.scenario->burst);
}

/* Take back what is queued for these ports; a bit for each. */
void app_cancel(unsigned int ports)
{
	struct rds_message *msg, *prev;

	for (unsigned int i = 0; i < NR_SOCKETS; i++) {
		struct list_head *queue = &this_app()->senders[i].queue;

		list_for_each_entry_safe_reverse(msg, prev, queue, tx.owner_node) {
			struct rds_stream *stream = msg->tx.stream;

			if (!(ports & BIT(msg->tx.dport - DATA_PORT)))
				continue;
			check_cancelled(number_of(msg));
			rds_stream_lock_both(stream);
			rds_send_cancel(stream, msg);
			rds_stream_unlock_both(stream);
		}
	}
}

/* In place of the thousands of datagrams that would show both sockets to be busy. */
void app_load(void)
{
	struct rds_conn *conn = node_conn(self);
	struct rds_load *load;

	if (!conn || conn->dying)
		return;
	load = &conn->streams->load;
	for (unsigned int i = 0; i < NR_SOCKETS; i++)
		load->kib[rds_port_bucket(FIRST_PORT + i)] = RDS_LOAD_BUSY;
	load->total = NR_SOCKETS * RDS_LOAD_BUSY;
	load->due = true;
	rds_stream_kick(conn->streams);
}

typeof(rds_sender_remove) __real_rds_sender_remove, __wrap_rds_sender_remove;

void __wrap_rds_sender_remove(struct rds_sender *sender, struct rds_message *msg)
{
	lockdep_assert_held(&msg->tx.stream->lock);

	/* Else its send is failing. */
	if (number_of(msg) < this_node()->ledger.nr_sent)
		check_acknowledged(number_of(msg));
	__real_rds_sender_remove(sender, msg);
}

void rds_op_finish(struct rds_mem *mem, struct rds_op *op, int status)
{
	check_op_ends(op, status);
	kfree(op);
}

/* The senders stay, as a link may still have their cancelled operations. */
void app_exit(void)
{
	struct application *app = this_app();

	app_cancel(ALL_PORTS);
	ports_close();
	app_plan(0);
	app->nr_blocked = 0;
	app->woken = false;
	for (unsigned int i = 0; i < NR_SOCKETS; i++)
		rds_waiter_forget(&app->senders[i].waiter);
}
