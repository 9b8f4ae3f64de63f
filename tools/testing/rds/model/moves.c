// SPDX-License-Identifier: GPL-2.0
/* What can happen in a state, and making it happen. */

#include "moves.h"

/* Beyond the deadline of a handshake; and the CM's time to resend. */
static const u32 delays[] = { 1700, 4300 };
/* Shorter than any deadline; and long enough for the peer to reap. */
static const u32 absences[] = { 100, 11000 };

#define BOOT_TIME	1000
/* Long enough for a move, but not for a link to end by itself. */
#define HOLD_TIME	700
/* Beyond every time-out of a link. */
#define CUT_TIME	11000
/* What the failure of the home cable may add to a pause, if there is a standby. */
#define MOVE_TIME	400
/* What any other disturbance may add to a pause, besides its own length. */
#define RECOVERY_TIME	(RETRY_TIME + 1000)

/* Nodes of ours have RDS_FEATURE_PATHS in the scenarios without cables too. */
bool always_paths;

/* The move under way, how many chances its twist has had, and if it struck. */
static const struct move *current;
static unsigned int chances;
static bool struck;

static bool twist_strikes(void)
{
	if (++chances != current->twist_at)
		return false;
	struck = true;
	return true;
}

bool allocation_fails(void)
{
	if (!current || current->twist != TWIST_NO_MEMORY || !twist_strikes())
		return false;
	note("an allocation fails");
	return true;
}

static bool packet_is_ready(unsigned int index)
{
	return world.packets[index].due <= world.now && fabric_is_next(index);
}

/* The worker holds no lock here, so another CPU can get in. */
void preemption_point(void)
{
	unsigned int skip;

	if (!current || current->twist < TWIST_DELIVER || !twist_strikes())
		return;

	note("the worker is interrupted at point %u", chances);
	if (current->twist == TWIST_SEND) {
		app_send();
		return;
	}
	skip = current->twist_index;
	for (unsigned int i = 0; i < world.nr_packets; i++) {
		if (world.packets[i].to == self && packet_is_ready(i) && !skip--) {
			fabric_deliver(i);
			return;
		}
	}
}

struct list {
	struct move *moves;
	unsigned int count;
	u32 next_time;
};

static void add(struct list *list, struct move move)
{
	assert(list->count < MAX_MOVES);
	list->moves[list->count++] = move;
}

static bool may_vary(void)
{
	return world.now >= world.scenario->from && world.now < (world.scenario->until ?: NEVER);
}

static const struct cue *next_cue(void)
{
	const struct cue *plot = world.scenario->plot;

	return plot && plot[world.nr_cues].at ? &plot[world.nr_cues] : NULL;
}

static void add_when(struct list *list, u32 due, struct move move)
{
	if (due > world.now) {
		list->next_time = min(list->next_time, due);
		return;
	}
	move.detour = list->count;
	if (!move.detour || (world.detours_left && may_vary()))
		add(list, move);
}

static void list_ordinary(struct list *list)
{
	const struct cue *cue = next_cue();

	if (cue)
		add_when(list, cue->at, (struct move){ MOVE_CUE, cue->move.node });
	for (u8 n = 0; n < NR_NODES; n++) {
		const struct node *node = &world.nodes[n];

		for (u8 i = 0; i < MAX_WORKS; i++)
			if (node->timers[i].work && &node->timers[i].work->work != node->asleep)
				add_when(list, node->timers[i].due,
					 (struct move){ MOVE_WORK, n, i });
		add_when(list, node->asleep ? node->wakes_at : NEVER,
			 (struct move){ MOVE_WAKE, n });
		add_when(list, node->legacy_due, (struct move){ MOVE_LEGACY_TIMER, n });
		add_when(list, node->app.send_at, (struct move){ MOVE_SEND_LATER, n });
		add_when(list, node->app.woken ? 0 : NEVER, (struct move){ MOVE_RESUME, n });
		for (u8 i = 0; i < NR_PORTS; i++)
			if (node->app.inboxes[i].read_at != NEVER && !others_wait(n))
				add_when(list, node->app.inboxes[i].read_at,
					 (struct move){ MOVE_READ, n, i });
	}
	for (u8 i = 0; i < world.nr_packets; i++)
		if (fabric_is_next(i))
			add_when(list, world.packets[i].due,
				 (struct move){ MOVE_DELIVER, world.packets[i].to, i });
}

static void list_whims(struct list *list)
{
	for (u8 n = 0; n < NR_NODES && world.whims_left; n++)
		for (u8 i = 0; i < NR_PORTS; i++)
			if (world.nodes[n].app.inboxes[i].full)
				add(list, (struct move){ MOVE_WHIM, n, i });
}

static bool can_send(const struct node *node)
{
	const struct application *app = &node->app;

	return node->kind < REPLIES_3_0 && !node->unloading &&
	       node->ledger.nr_sent + app->nr_blocked + app->nr_later < MAX_DATAGRAMS &&
	       (node->kind == OURS || world.now >= node->away_until);
}

static void list_twists(struct list *list, struct move move)
{
	if (move.type == MOVE_WAIT || world.nodes[move.node].kind != OURS)
		return;

	move.twist_at = 1;
	move.twist = TWIST_NO_MEMORY;
	add(list, move);
	if (move.type != MOVE_WORK && move.type != MOVE_WAKE)
		return;

	move.twist = TWIST_SEND;
	if (can_send(&world.nodes[move.node]))
		add(list, move);
	move.twist = TWIST_DELIVER;
	for (unsigned int i = 0; i < world.nr_packets; i++) {
		if (world.packets[i].to == move.node && packet_is_ready(i)) {
			add(list, move);
			move.twist_index++;
		}
	}
}

static void list_packet_faults(struct list *list, u8 index)
{
	const struct packet *packet = &world.packets[index];
	struct move move = { MOVE_LOSE, packet->to, index };

	if (packet->type >= PKT_RESOLVED || !packet_is_ready(index))
		return;
	/* A frame or a segment is lost only with its link. */
	if (packet->type < PKT_FRAME)
		add(list, move);
	move.type = MOVE_DELAY;
	for (unsigned int i = 0; i < ARRAY_SIZE(delays); i++) {
		move.time = delays[i];
		add(list, move);
	}
}

static void list_node_faults(struct list *list, u8 n)
{
	const struct node *node = &world.nodes[n];

	if (can_send(node))
		add(list, (struct move){ MOVE_SEND, n });
	if (is_away(n) || node->unloading)
		return;

	for (u8 i = 0; i < ARRAY_SIZE(world.channels); i++)
		if (world.channels[i].state[n] == END_UP && !world.channels[i].broken)
			add(list, (struct move){ MOVE_BREAK, n, i });
	add(list, (struct move){ MOVE_CRASH, n, .time = BOOT_TIME });
	if (node->kind != OURS) {
		add(list, (struct move){ MOVE_UPGRADE, n, .time = BOOT_TIME });
		return;
	}
	if ((world.tcp || world.scenario->lanes) && is_ours(!n))
		add(list, (struct move){ MOVE_DOWNGRADE, n, .time = BOOT_TIME });
	if ((world.tcp || world.has_ops) && node_conn(n))
		add(list, (struct move){ MOVE_RESET, n });
	add(list, (struct move){ MOVE_CANCEL, n, ALL_PORTS });
	for (unsigned int i = 0; i < NR_PORTS && world.scenario->script[n]; i++)
		add(list, (struct move){ MOVE_CANCEL, n, BIT(i) });
	add(list, (struct move){ MOVE_RELOAD, n });
	for (unsigned int i = 0; i < ARRAY_SIZE(absences); i++)
		add(list, (struct move){ MOVE_REMOVE_DEVICE, n, .time = absences[i] });
}

static void list_cable_faults(struct list *list, u8 cable)
{
	add(list, (struct move){ MOVE_CUT, 0, cable, .time = CUT_TIME });
	for (u8 n = 0; n < NR_NODES; n++) {
		add(list, (struct move){ MOVE_HOLD, n, cable, .time = HOLD_TIME });
		add(list, (struct move){ MOVE_DOUBT, n, cable });
		add(list, (struct move){ MOVE_DRAIN, n, cable });
		if (cable)
			add(list, (struct move){ MOVE_WITHDRAW, n, cable });
	}
}

/* Return: how many moves there are. Time passes only if nothing else can. */
unsigned int moves_list(struct move *moves)
{
	struct list list = { .moves = moves, .next_time = NEVER };
	unsigned int ordinary;

	list_ordinary(&list);
	if (!list.count && !check_quiet(list.next_time))
		add(&list, (struct move){ MOVE_WAIT, .time = list.next_time });
	ordinary = list.count;
	list_whims(&list);
	if (!world.disturbances_left || !may_vary())
		return list.count;

	for (unsigned int i = 0; i < ordinary; i++)
		list_twists(&list, moves[i]);
	for (u8 i = 0; i < world.nr_packets; i++)
		list_packet_faults(&list, i);
	for (u8 n = 0; n < NR_NODES; n++)
		list_node_faults(&list, n);
	for (u8 i = 0; i < world.scenario->cables; i++)
		list_cable_faults(&list, i);
	return list.count;
}

static void restart(enum kind kind, u32 time)
{
	note("restarts as %s", kind_names[kind]);
	this_node()->away_until = world.now + time;
	node_boot(kind);
}

static bool breaks_links(const struct move *move)
{
	/* A reset takes care, once the node knows that its peer has several lanes. */
	if (move->type == MOVE_RESET)
		return world.tcp && node_conn(move->node)->width == 1;
	/* Over RDMA, it matters also that a link times out or is replaced. */
	if (move->type == MOVE_LOSE || move->type == MOVE_DELAY)
		return !world.tcp;
	return move->type >= MOVE_BREAK || move->twist == TWIST_NO_MEMORY;
}

static void note_upset(const struct move *move)
{
	world.calm_since = max(world.calm_since, world.now + move->time);
	world.has_broken |= (world.tcp || world.has_ops) && breaks_links(move);
}

/* A node without a token needs the home path. */
static bool may_leave_no_path(const struct move *move)
{
	/* A connection that cannot be made loses the record of its peer. */
	if (move->twist == TWIST_NO_MEMORY)
		return !node_conn(move->node);
	return move->type == MOVE_WITHDRAW || move->type == MOVE_CUT || move->type >= MOVE_CRASH;
}

static u32 relaxed_pause(const struct move *move)
{
	/* Two can end the last standby untold, which only its missing heartbeats show. */
	if (world.pause_limit != world.scenario->pause)
		return 0;
	if ((move->type == MOVE_HOLD || move->type == MOVE_CUT) && !move->index &&
	    !next_cue() && has_standby())
		return world.pause_limit + MOVE_TIME;
	return may_leave_no_path(move) ? 0 : world.pause_limit + move->time + RECOVERY_TIME;
}

static void count_disturbance(const struct move *move)
{
	world.disturbances_left--;
	if (world.pause_limit)
		world.pause_limit = relaxed_pause(move);
	note_upset(move);
}

/* A disturbance may have taken away what a cue is about. */
static bool is_possible(const struct move *cue)
{
	if (cue->type == MOVE_BREAK)
		return world.channels[cue->index].state[self] == END_UP;
	return cue->type != MOVE_SEND || can_send(this_node());
}

static void act(const struct move *move)
{
	struct node *node = this_node();

	switch (move->type) {
	case MOVE_WORK:
		kernel_run_timer(&node->timers[move->index]);
		break;
	case MOVE_WAKE:
		kernel_wake();
		break;
	case MOVE_CUE:
		move = &next_cue()->move;
		world.nr_cues++;
		note_upset(move);
		if (is_possible(move))
			act(move);
		break;
	case MOVE_LEGACY_TIMER:
		(world.tcp ? tcp_legacy_timer : rdma_legacy_timer)();
		break;
	case MOVE_SEND_LATER:
		app_send_later();
		break;
	case MOVE_RESUME:
		app_resume();
		break;
	case MOVE_WHIM:
		world.whims_left--;
		fallthrough;
	case MOVE_READ:
		port_read(move->index);
		break;
	case MOVE_DELIVER:
		fabric_deliver(move->index);
		break;
	case MOVE_WAIT:
		check_pause(move->time);
		world.now = move->time;
		break;
	case MOVE_LOAD:
		note("finds both sockets busy");
		app_load();
		break;
	case MOVE_SEND:
		app_send();
		break;
	case MOVE_CANCEL:
		note("application cancels%s", move->index == ALL_PORTS ? "" :
		     move->index == BIT(0) ? " for the first port" : " for the second port");
		app_cancel(move->index);
		break;
	case MOVE_LOSE:
		trace_packet("never gets", &world.packets[move->index]);
		fabric_lose(move->index);
		break;
	case MOVE_DELAY:
		trace_packet("has to wait for", &world.packets[move->index]);
		world.packets[move->index].due = world.now + move->time;
		break;
	case MOVE_BREAK:
		note("link %u breaks", move->index);
		fabric_break(move->index);
		break;
	case MOVE_RESET:
		note("operator resets the connection");
		rds_conn_reset(node_conn(self));
		break;
	case MOVE_DRAIN:
		note("operator %s cable %u",
		     node->drained & BIT(move->index) ? "resumes" : "drains", move->index);
		cable_toggle(&node->drained, move->index);
		break;
	case MOVE_WITHDRAW:
		note("operator %s the endpoint on cable %u",
		     node->withdrawn & BIT(move->index) ? "adds" : "deletes", move->index);
		cable_toggle(&node->withdrawn, move->index);
		break;
	case MOVE_DOUBT:
		note("hears that cable %u has lost its carrier", move->index);
		cable_doubt(move->index);
		break;
	case MOVE_HOLD:
		note("gets nothing by cable %u for %u ms", move->index, move->time);
		cable_hold(move->index, move->time);
		break;
	case MOVE_CUT:
		note("cable %u is cut for %u ms", move->index, move->time);
		cable_cut(move->index, move->time);
		break;
	case MOVE_REMOVE_DEVICE:
		note("loses its device for %u ms", move->time);
		node->away_until = world.now + move->time;
		if (world.tcp)
			fabric_cut_off(false);
		else
			rdma_remove_device();
		break;
	case MOVE_CRASH:
		restart(node->kind, move->time);
		break;
	case MOVE_UPGRADE:
		restart(OURS, move->time);
		break;
	case MOVE_DOWNGRADE:
		restart(LEGACY, move->time);
		/* Its peer, which used to name them, takes the lanes for the same. */
		for (unsigned int i = 0; i < NR_LANES; i++)
			world.pairing[i] = i + 1;
		break;
	case MOVE_RELOAD:
		note("begins to unload");
		node_unload();
		break;
	}
}

/* Return: false if the move ended before its twist could strike. */
bool move_make(const struct move *move)
{
	u64 evicted = counters.value[RDS_STAT_tombstone_evicted];

	current = move;
	chances = 0;
	struck = false;
	if (move->detour && world.detours_left > 0)
		world.detours_left--;
	if (move->type > MOVE_WHIM || move->twist)
		count_disturbance(move);

	kernel_enter(move->node);
	act(move);
	current = NULL;
	kernel_leave();
	node_finish_unload();

	/* The manual's exception: without a tombstone, a resend is new. */
	if (evicted != counters.value[RDS_STAT_tombstone_evicted])
		check_receiver_forgets();
	fabric_tidy();
	check_state();
	return !move->twist || struck;
}

void moves_begin(const struct scenario *scenario, struct bound bound)
{
	current = NULL;
	memset(&world, 0, sizeof(world));
	world.disturbances_left = bound.disturbances;
	world.detours_left = bound.detours;
	world.tcp = scenario->tcp;
	world.scenario = scenario;
	world.whims_left = scenario->whims;
	world.nr_cables = scenario->cables ?: always_paths;
	world.lacks = scenario->lacks;
	if (!world.nr_cables || scenario->lacks)
		world.lacks |= RDS_FEATURE_PATHS;
	world.pause_limit = scenario->pause;
	for (unsigned int i = 0; i < MAX_DATAGRAMS; i++)
		world.has_ops |= (traits_of(0, i) | traits_of(1, i)) & (WRITE | READ | ATOMIC);

	for (unsigned int n = 0; n < NR_NODES; n++) {
		kernel_enter(n);
		node_boot(scenario->kind[n]);
		kernel_leave();
	}
	for (unsigned int n = 0; n < NR_NODES; n++) {
		kernel_enter(n);
		this_app()->reader = scenario->reader[n];
		app_plan(scenario->later[n]);
		for (unsigned int i = 0; i < scenario->sends[n]; i++)
			app_send();
		kernel_leave();
	}
}
