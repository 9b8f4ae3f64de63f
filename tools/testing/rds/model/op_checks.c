// SPDX-License-Identifier: GPL-2.0
/* The promises for RDMA operations. Each is known by the number of its datagram. */

#include "world.h"

static const char *name_of(unsigned int node, unsigned int number, bool atomic)
{
	if (atomic)
		return "atomic";
	return traits_of(node, number) & WRITE ? "write" : "read";
}

/* May the peer's operation run after we have delivered a @later datagram of its socket? */
static bool may_follow(unsigned int number, bool atomic, unsigned int later)
{
	const struct ledger *ledger = &world.nodes[!self].ledger;
	unsigned int port = port_of(!self, number);

	if (port == port_of(!self, later))
		return false;
	/* What waits for a full port is overtaken, and so is its operation. */
	if (ledger->was_full & BIT(port))
		return true;
	/* The sender has forgotten the datagram that overtook this read. */
	return !atomic && (traits_of(!self, number) & (READ | FENCE)) == READ &&
	       ledger->cancelled & BIT(later);
}

/* This node's device runs an operation of the peer. */
void check_op_runs(unsigned int number, bool atomic)
{
	struct ledger *ledger = &world.nodes[!self].ledger;
	const u8 *next = ledger->next[socket_of(!self, number)];
	const char *name = name_of(!self, number, atomic);

	if (atomic && ledger->ops[atomic].ran & BIT(number))
		violation("the atomic of datagram %u runs twice", number);
	for (unsigned int i = 0; i < NR_PORTS; i++)
		if (next[i] > number && !may_follow(number, atomic, next[i] - 1))
			violation("the %s of datagram %u runs after the delivery of %u",
				  name, number, next[i] - 1);
	ledger->ops[atomic].ran |= BIT(number);
	if (!atomic)
		ledger->transferred |= BIT(number);
}

/* This node delivers a datagram of the peer. */
void check_ops_precede(unsigned int number)
{
	const struct ledger *ledger = &world.nodes[!self].ledger;
	unsigned int traits = traits_of(!self, number);

	if (traits & SILENT)
		violation("datagram %u is silent, and yet delivered", number);
	if (traits & (WRITE | READ) && !(traits & HALFWAY) && !(ledger->transferred & BIT(number)))
		violation("datagram %u arrives without its %s", number,
			  name_of(!self, number, false));
	if (traits & ATOMIC && !(ledger->ops[true].ran & BIT(number)))
		violation("datagram %u arrives without its atomic", number);
}

/* The link ends, and the operation may or may not have run. */
void check_op_in_doubt(const struct rds_op *op)
{
	if (!world.has_broken && both_have(RDS_FEATURE_REST))
		violation("a link that ends by choice interrupts an operation");
	this_node()->ledger.ops[rds_op_is_atomic(op)].in_doubt |= BIT(op->key);
}

/* Has the peer had a datagram of the same socket, at or behind this one? */
static bool is_overtaken(unsigned int number)
{
	for (unsigned int i = number; i < MAX_DATAGRAMS; i++)
		if (this_node()->ledger.arrived & BIT(i) &&
		    socket_of(self, i) == socket_of(self, number))
			return true;
	return false;
}

static bool may_fail(unsigned int number, int status)
{
	const struct ledger *ledger = &this_node()->ledger;
	unsigned int traits = traits_of(self, number);

	if (status == RDS_RDMA_CANCELED)
		return ledger->cancelled & BIT(number);
	if (status != RDS_RDMA_DROPPED)
		return status == RDS_RDMA_REMOTE_ERROR && traits & BAD_KEY;

	/* The operations of one datagram fail together. */
	if (traits & BAD_KEY || ledger->ops[true].in_doubt & BIT(number) ||
	    world.nodes[!self].boots > 1)
		return true;
	if (!(ledger->ops[false].in_doubt & BIT(number)))
		return false;
	return !both_have(RDS_FEATURE_REPLAY) ||
	       ((traits & (READ | FENCE)) == READ && is_overtaken(number));
}

/* The core reports an operation to its socket. */
void check_op_ends(const struct rds_op *op, int status)
{
	struct ledger *ledger = &this_node()->ledger;
	bool atomic = rds_op_is_atomic(op);
	const char *name = name_of(self, op->key, atomic);
	unsigned int number = op->key;

	note("the %s of datagram %u ends with status %d", name, number, status);
	if (ledger->ops[atomic].ended & BIT(number))
		violation("the %s of datagram %u ends twice", name, number);
	if (op->mapped)
		violation("the %s of datagram %u ends while the device has it", name, number);
	ledger->ops[atomic].ended |= BIT(number);

	if (status == RDS_RDMA_SUCCESS) {
		if (!(ledger->ops[atomic].ran & BIT(number)))
			violation("the %s of datagram %u succeeds, but has not run", name, number);
		return;
	}
	if (!may_fail(number, status))
		violation("the %s of datagram %u fails without need", name, number);
	rds_stat_inc(&this_node()->rn, send_rdma_failed);
	ledger->excused |= BIT(number);
}

/* A datagram leaves its socket. */
void check_ops_are_over(unsigned int number)
{
	struct ledger *ledger = &this_node()->ledger;
	unsigned int traits = traits_of(self, number);

	if ((traits & (WRITE | READ) && !(ledger->ops[false].ended & BIT(number))) ||
	    (traits & ATOMIC && !(ledger->ops[true].ended & BIT(number))))
		violation("datagram %u is freed, but its operation never ends", number);
	/* The manual's exception: it names a region of the peer's past life. */
	if (traits & (WRITE | READ) && world.nodes[!self].boots > 1)
		ledger->excused |= BIT(number);
}
