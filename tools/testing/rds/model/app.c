// SPDX-License-Identifier: GPL-2.0
/* A node's application, and what stands in for the socket layer above the core. */

#include "conn/send.h"
#include "world.h"

#define SEND_INTERVAL	500

/* Beyond a doubt in a legacy peer's map; within a heartbeat and the life of a map. */
static const u32 pause_times[] = { [CONGESTS] = 4000, [SLEEPS] = 7000, [STALLS] = 4000 };

static struct application *this_app(void)
{
	return &this_node()->app;
}

static unsigned int number_of(struct rds_message *msg)
{
	return *(u8 *)rds_msg_at(msg, 0);
}

void app_wake(void)
{
	this_app()->woken = this_app()->nr_blocked;
}

static void state_change(struct sock *sk)
{
	app_wake();
}

void app_start(void)
{
	static struct sock sk = { .sk_state_change = state_change };
	struct application *app = this_app();

	memset(app, 0, sizeof(*app));
	app->send_at = NEVER;
	app->read_at = NEVER;
	app->name = (struct rds_endpoint){ .addr = address_of(self), .port = DATA_PORT };
	app->port.local = &app->name;
	app->sender.rn = &this_node()->rn;
	rds_waiter_init(&app->sender.waiter, &sk);
}

void app_plan(unsigned int nr_later, enum reader reader)
{
	this_app()->nr_later = nr_later;
	this_app()->reader = reader;
	this_app()->send_at = nr_later ? world.now + SEND_INTERVAL : NEVER;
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
	msg = rds_msg_alloc(1, 0);
	rds_msg_append(msg, &(u8){ number }, 1, 0);
	msg->tx.sport = FIRST_PORT + socket_of(number);
	msg->tx.dport = DATA_PORT;
	this_app()->sender.dialler = conn->dialler;
	err = rds_send_commit(&this_app()->sender, &key, msg, true);
	if (err)
		rds_msg_put(msg);
	rds_conn_put(conn);
	return err;
}

/* Return: false if sendmsg() sleeps. */
static bool try_send(void)
{
	struct ledger *ledger = &this_node()->ledger;
	int err = 0;

	assert(ledger->nr_sent < MAX_DATAGRAMS);
	note("application sends datagram %u", ledger->nr_sent);
	if (is_ours(self))
		err = commit(ledger->nr_sent);
	else if (!world.tcp)
		rdma_legacy_send(ledger->nr_sent);
	else if (!tcp_legacy_send(ledger->nr_sent))
		err = -EAGAIN;

	if (err == -ENOBUFS)
		rds_stat_inc(&this_node()->rn, cong_send_blocked);
	if (err)
		note("the send %s", err == -ENOBUFS || err == -EAGAIN ? "sleeps" : "fails");
	else
		ledger->nr_sent++;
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
	app_plan(this_app()->nr_later - 1, this_app()->reader);
	app_send();
}

void app_cancel(void)
{
	for (unsigned int i = 0; i < MAX_DATAGRAMS; i++) {
		struct rds_message *msg = this_app()->queued[i];
		struct rds_stream *stream;

		if (!msg)
			continue;
		this_node()->ledger.excused |= BIT(i);
		stream = msg->tx.stream;
		rds_stream_lock_both(stream);
		rds_send_cancel(stream, msg);
		rds_stream_unlock_both(stream);
	}
}

int rds_sender_add(struct rds_sender *sender, struct rds_stream *stream,
		   struct rds_message *msg, bool block)
{
	lockdep_assert_held(&stream->lock);

	msg->tx.sender = sender;
	msg->tx.stream = stream;
	this_app()->queued[number_of(msg)] = msg;
	return 0;
}

void rds_sender_remove(struct rds_sender *sender, struct rds_message *msg)
{
	unsigned int number = number_of(msg);

	lockdep_assert_held(&msg->tx.stream->lock);

	this_app()->queued[number] = NULL;
	/* Else its send is failing. */
	if (number < this_node()->ledger.nr_sent)
		check_acknowledged(number);
}

static void set_congested(bool congested)
{
	note("its port is %s", congested ? "congested" : "free");
	if (is_ours(self))
		rds_cong_set(&this_node()->rn, &this_app()->port, congested);
	else
		this_app()->port.congested = congested;
}

/* Return: false if the socket is at its limit. */
bool app_take(unsigned int number)
{
	struct application *app = this_app();

	if (number == 1 && app->reader != READS) {
		app->read_at = world.now + pause_times[app->reader];
		app->full = app->reader == STALLS;
		app->reader = READS;
		set_congested(true);
	}
	if (!app->full)
		check_delivery(number);
	return !app->full;
}

void app_read(void)
{
	struct rds_net *rn = &this_node()->rn;

	this_app()->read_at = NEVER;
	this_app()->full = false;
	set_congested(false);
	if (!is_ours(self)) {
		tcp_legacy_send_map(0);
		return;
	}
	spin_lock_bh(&rn->cong_lock);
	rds_cong_unstall(rn, this_app());
	spin_unlock_bh(&rn->cong_lock);
}

void app_exit(void)
{
	app_cancel();
	if (this_app()->port.congested)
		app_read();
	rds_waiter_forget(&this_app()->sender.waiter);
	app_start();
}

/* As under memory pressure, a full socket grants no overdraft. */
static enum rds_delivery port_deliver(struct rds_net *rn, const struct rds_endpoint *to,
				      struct rds_message *msg, struct rds_ext ext,
				      struct rds_stream *stream)
{
	bool taken = app_take(number_of(msg));

	if (taken) {
		rds_msg_put(msg);
	} else if (!stream->carrier.has_ports) {
		spin_lock_bh(&rn->cong_lock);
		rds_cong_stall(stream, this_app());
		spin_unlock_bh(&rn->cong_lock);
	}
	if (this_app()->port.congested)
		rds_cong_tell_sender(&this_app()->port, stream, !taken);
	if (taken)
		return RDS_DELIVERY_TAKEN;
	return stream->carrier.has_ports ? RDS_DELIVERY_REFUSED : RDS_DELIVERY_STALLED;
}

const struct rds_port_ops app_port_ops = {
	.deliver = port_deliver,
};
