// SPDX-License-Identifier: GPL-2.0
/* How many buffers a link needs, for its rate and its round trip. */

#include <kunit/visibility.h>
#include <linux/export.h>

#include "credit.h"

/* What the two hosts add to the way of a credit: an interrupt each, moderated. */
#define HOSTS_US	50
/*
 * Half of the window may wait for an update to fall due. A window that limits the
 * rate therefore turns over within two round trips, and this leaves as much again.
 */
#define TIGHT_TRIPS	4
#define AMPLE_TRIPS	(4 * TIGHT_TRIPS)

/**
 * rds_rdma_window_fit() - compare a window with the product of rate and round trip
 * @turn_us: the time in which as many SENDs have come as the window has buffers
 * @rtt_us: the round trip between the adapters, without queues
 *
 * The window is that product times the round trips that a turn takes.
 *
 * Return: the verdict.
 */
enum rds_rdma_fit rds_rdma_window_fit(u64 turn_us, u32 rtt_us)
{
	u64 trip_us = (u64)rtt_us + HOSTS_US;

	if (turn_us < TIGHT_TRIPS * trip_us)
		return RDS_RDMA_WINDOW_TIGHT;
	return turn_us < AMPLE_TRIPS * trip_us ? RDS_RDMA_WINDOW_FITS : RDS_RDMA_WINDOW_AMPLE;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_window_fit);
