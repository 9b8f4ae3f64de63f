-- SPDX-License-Identifier: GPL-2.0
-- A Wireshark dissector for Reliable Datagram Sockets over TCP and RoCE.
--
--   tshark -X lua_script:rds.lua -r capture.pcap -Y rds
--
-- The formats are in Documentation/networking/rds/internals/protocol.rst. This
-- uses no bit operator, as those differ between Wireshark's Lua versions.

local rds = Proto("rds", "Reliable Datagram Sockets")

local HEADER_LEN, RECORD_LEN = 48, 12
-- UEK may exceed the limit of 1 MiB by a page.
local MAX_PAYLOAD = 1048576 + 65536
local TCP_PORT = 16385
-- The RDMA-CM port selects the length of the addresses in the private data.
local ADDRESS_LEN = { [18634] = 4, [16385] = 16 }
local MARKER = "RDNG"
local QUERY_VERSION, ANSWER_LANE = "255.0", 254
local JOIN_VERSION, JOIN_LANE = "254.0", 253
local LANE_VERSION = "253.0"
local GREETING_MAGIC = "NG"
local PORT_QUERY_MAGIC = "RDNGP?"

local FLAG_MAP = 0x01
local CONTROLS = { "goodbye", "rest", "items", "piece", "last_piece" }
CONTROLS[9], CONTROLS[10], CONTROLS[11] = "write", "operation", "read_bytes"
CONTROLS[8], CONTROLS[12], CONTROLS[13] = "update", "report", "served"
local FIRST_SERVICE, LAST_SERVICE, CONTROL_SERVED = 9, 12, 13
local PORT_PING, PORT_PROBE = 0, 1
local MAX_PORTS_SHOWN = 256
local CONTROL_PATH, CONTROL_JOIN = 6, 7
CONTROLS[CONTROL_PATH], CONTROLS[CONTROL_JOIN] = "path", "join"

-- As in include/net/rds/reason_list.h.
local REASONS = {
	"shutdown", "reset", "replaced", "idle", "timeout", "heartbeat", "closed",
	"version", "downgrade", "refused", "busy", "rejected", "no_listener", "unreachable",
	"address", "device", "io", "protocol", "oversize", "resources", "canceled",
	"resync", "untrusted", "resend", "silent", "carrier", "drained", "preferred",
	"withdrawn",
}

local EXTENSION_NAMES = {
	"Version", "RDMA key", "RDMA destination", "RDMA bytes", "Paths",
	"Generation", "Capabilities", "Source port index", "Payload checksum",
}
local EXTENSION_LEN = { 4, 4, 8, 8, 2, 4, 4, 1, 8 }

-- Fields, by their filter names less "rds."

local f = {}

local function field(kind, name, ...)
	f[name] = ProtoField[kind]("rds." .. name, ...)
end

local function flag(name, label, width, mask)
	field("bool", name, label, width, nil, mask)
end

field("string", "kind", "Kind")
field("uint64", "seq", "Sequence number")
field("uint64", "ack", "Ack")
field("uint32", "len", "Message length")
field("uint16", "sport", "Source port")
field("uint16", "dport", "Destination port")
field("uint16", "port", "Source or destination port")
field("uint8", "flags", "Flags", base.HEX)
flag("flags.map", "Congestion map", 8, FLAG_MAP)
flag("flags.ack_required", "Ack required", 8, 0x02)
flag("flags.resent", "Resent", 8, 0x04)
flag("flags.heartbeat_ping", "UEK heartbeat ping", 8, 0x08)
flag("flags.heartbeat_pong", "UEK heartbeat pong", 8, 0x10)
flag("flags.unwatched", "Unwatched", 8, 0x80)
field("uint8", "credit", "Credits")
field("uint64", "recall", "Credits recalled")
field("uint8", "control", "Control", base.DEC, CONTROLS)
field("uint32", "room.offered", "Receive buffers offered")
field("uint32", "room.heeded", "Peer's receive buffers heeded")
field("uint8", "lane", "Lane")
field("uint16", "record.step", "Packed record, sequence step")
field("uint16", "checksum", "Checksum", base.HEX)
field("string", "checksum.status", "Checksum status")
field("uint32", "offset", "Offset in the message")
field("uint64", "piece.offset", "Offset of the piece in its datagram")
field("bytes", "payload", "Payload")
field("uint16", "congested_port", "Congested port")
field("uint16", "free_port", "Port that is no longer congested")
field("uint16", "port_query", "Port asked about")
field("uint8", "port_state", "State of that port", base.DEC, { "unbound", "bound" })

field("uint8", "ext.type", "Extension", base.DEC, EXTENSION_NAMES)
field("uint32", "ext.rkey", "Key", base.HEX)
field("uint32", "ext.offset", "Offset", base.HEX)
field("uint32", "ext.rdma_bytes", "Bytes transferred")
field("uint16", "ext.paths", "Paths")
field("uint32", "ext.generation", "Generation", base.HEX)

field("uint16", "item.type", "Item", base.DEC,
      { "Release", "Changes", "Refusal", "Confirmation", "Position", "No socket",
	"Unreported", "Offers", "Probe", "Echo", "Move" }, 0x7fff)
flag("item.critical", "Critical", 16, 0x8000)
field("bytes", "item.value", "Value")
field("string", "item.release", "Release")
field("uint64", "item.refused_seq", "First refused number")
field("uint16", "item.refused_port", "Refusing port")
field("uint64", "item.confirmed_seq", "Number of the last refusal acted on")
field("uint64", "item.next_seq", "Number expected next")
field("uint64", "item.first_seq", "First number of the run")
field("uint64", "item.last_seq", "Last number of the run")

field("uint64", "op.id", "Operation", base.HEX)
field("uint32", "op.key", "Key", base.HEX)
field("uint32", "op.left", "Bytes left")
field("uint64", "op.addr", "Address", base.HEX)
field("uint8", "op.type", "Type", base.DEC,
      { [0] = "read", [2] = "add", [3] = "swap", [4] = "masked add", [5] = "masked swap" })
field("uint64", "op.operand", "Adds, or compares with", base.HEX)
field("uint64", "op.operand_mask", "Mask of that", base.HEX)
field("uint64", "op.swap", "Swaps in", base.HEX)
field("uint64", "op.swap_mask", "Mask of that", base.HEX)
field("uint64", "op.value", "Old word, or bytes left")
field("uint8", "op.outcome", "Outcome", base.DEC, { "done", "partial", "refused", "invalid" })
flag("report.native", "The link's device holds all regions", 8, 0x01)
flag("report.unsure", "Outcomes may be forgotten", 8, 0x02)

field("uint8", "greeting", "Greeting, version")
field("uint16", "greeting.features", "Features", base.HEX)
flag("greeting.heartbeat", "Heartbeat", 16, 0x0001)
flag("greeting.goodbye", "Goodbye", 16, 0x0002)
flag("greeting.packing", "Packing", 16, 0x0004)
flag("greeting.privileged", "Privileged ports", 16, 0x0008)
flag("greeting.rest", "Rest", 16, 0x0010)
flag("greeting.items", "Items", 16, 0x0020)
flag("greeting.ports", "Congestion by port", 16, 0x0040)
flag("greeting.replay", "Replay", 16, 0x0080)
flag("greeting.pieces", "Pieces", 16, 0x0100)
flag("greeting.paths", "Paths", 16, 0x0200)
flag("greeting.serve", "Served operations", 16, 0x0400)
flag("greeting.credits", "Credits", 16, 0x0800)
flag("greeting.lanes", "Lanes", 16, 0x1000)
field("uint32", "greeting.timeout_ms", "Heartbeat timeout (ms)")
field("uint64", "greeting.incarnation", "Incarnation", base.HEX)

field("uint64", "join.token", "The acceptor's token", base.HEX)
flag("join.answers", "Answers a knock", 8, 0x01)
field("uint64", "probe.token", "The dialler's token", base.HEX)
field("uint8", "join.transport", "Transport of the connection", base.DEC,
      { [0] = "RDMA", [2] = "TCP" })
field("uint8", "join.tos", "Type of service")
field("uint64", "offers.token", "The sender's token", base.HEX)
field("uint64", "offers.version", "Version of the offers")
field("ipv4", "offer.addr", "Offered address")
field("ipv6", "offer.addr6", "Offered address")
flag("offer.rdma", "For RDMA", 8, 0x01)
flag("offer.tcp", "For TCP", 8, 0x04)
flag("offer.rdma_drained", "Drained for RDMA", 8, 0x01)
flag("offer.tcp_drained", "Drained for TCP", 8, 0x04)
flag("offer.backup", "Backup", 8, 0x01)
field("uint8", "echo.stalled", "The sender is not reading the lane", base.DEC, nil, 0x01)
field("uint64", "move.incarnation", "Incarnation", base.HEX)
field("uint64", "move.epoch", "Epoch")
field("uint32", "move.pause_us", "Pause so far (us)")
field("string", "move.reason", "Reason")
flag("move.settled", "No earlier operation can land", 8, 0x01)
field("uint64", "move.offers_version", "Version of the receiver's offers")

field("ipv4", "cm.src", "Sender")
field("ipv4", "cm.dst", "Receiver")
field("ipv6", "cm.src6", "Sender")
field("ipv6", "cm.dst6", "Receiver")
field("string", "cm.version", "Version")
field("uint8", "cm.grant", "First credits")
field("uint16", "cm.minor_mask", "Minor versions", base.HEX)
field("uint8", "cm.tos", "Type of service")
field("uint8", "cm.lane", "Lane")
field("uint16", "cm.frag_size", "Fragment size")
field("uint64", "cm.ack", "Ack")
field("uint32", "cm.credits", "Credits of a legacy peer")
field("bool", "cm.marked", "Offers extensions")
field("uint32", "cm.origin_qp", "Queue pair of the request", base.HEX)
field("ipv6", "cm.origin_gid", "GID of the request")
field("int32", "cm.code", "Reject code")
field("uint8", "cm.refusal", "Refusal", base.DEC,
      { "busy", "no common version", "wrong addresses", "untrusted", "vouched for" })
field("string", "cm.min_version", "Lowest version")
field("string", "cm.max_version", "Highest version")
rds.fields = f

local bad_checksum = ProtoExpert.new("rds.checksum.bad", "Bad checksum",
				     expert.group.CHECKSUM, expert.severity.ERROR)
local malformed = ProtoExpert.new("rds.malformed", "Not a valid frame",
				  expert.group.MALFORMED, expert.severity.ERROR)
rds.experts = { bad_checksum, malformed }

-- What TCP and RoCE share

-- The captured part of `len` bytes from `at`, or nil.
local function captured(tvb, at, len)
	len = math.min(len, tvb:len() - at)
	return len > 0 and tvb(at, len) or nil
end

local function open_tree(tree, range, pinfo, summary)
	if tostring(pinfo.cols.protocol) == "RDS" then
		pinfo.cols.info:append("; " .. summary)
	else
		pinfo.cols.protocol = "RDS"
		pinfo.cols.info = summary
	end
	return tree:add(rds, range):append_text(", " .. summary)
end

local function sum_status(range)
	local sum = 0

	for at = 0, range:len() - 2, 2 do
		sum = sum + range(at, 2):uint()
	end
	return sum > 0 and sum % 0xffff == 0 and "good" or "bad"
end

-- A header may go without, but a record may not.
local function checksum_status(header)
	return header(30, 2):uint() == 0 and "none" or sum_status(header)
end

local function kind_of(h, flags, control)
	if flags:uint() == FLAG_MAP then
		h.service = control and control >= FIRST_SERVICE and control <= LAST_SERVICE
		if h.service then
			return CONTROLS[control]
		end
		if h.len > 0 or not h.lane then
			local name = CONTROLS[control]

			return (name == "items" or name == "piece" or name == "path") and name or
			       "map"
		elseif h.lane == JOIN_LANE then
			return "join"
		end
		return h.lane == ANSWER_LANE and "query_answer" or "lane_request"
	elseif h.dport ~= PORT_PING and h.sport ~= PORT_PING then
		return "data"
	elseif h.dport ~= PORT_PING then
		return h.dport == PORT_PROBE and "probe_reply" or "pong"
	elseif h.sport ~= PORT_PING then
		return h.sport == PORT_PROBE and "probe" or "ping"
	elseif flags:bitfield(3, 2) ~= 0 then
		return "heartbeat"
	elseif h.len > 0 then
		return "ack_request"
	end
	return CONTROLS[control] or "ack"
end

local function summary_of(h)
	if h.sport == PORT_PING and h.dport == PORT_PING then
		return h.kind
	end
	return string.format("%s %d -> %d seq=%s len=%.0f", h.kind, h.sport, h.dport,
			     tostring(h.seq), h.len)
end

local function is_ack(h)
	return h.kind == "ack" or h.kind == "goodbye" or h.kind == "rest" or h.kind == "update"
end

local function read_header(range)
	local lane = range(28, 1):uint()
	local h = {
		seq = range(0, 8):uint64(),
		len = range(16, 4):uint(),
		sport = range(20, 2):uint(),
		dport = range(22, 2):uint(),
		lane = lane > 0 and lane - 1 or nil,
	}

	h.kind = kind_of(h, range(24, 1), range(26, 1):uint())
	h.status = checksum_status(range)
	h.summary = is_ack(h) and h.kind .. " " .. tostring(range(8, 8):uint64()) or
		    summary_of(h)
	return h
end

local function read_record(range, seq_before)
	local h = {
		seq = seq_before + range(8, 2):uint(),
		len = range(1, 3):uint(),
		sport = range(4, 2):uint(),
		dport = range(6, 2):uint(),
		status = sum_status(range),
	}

	h.kind = kind_of(h, range(0, 1))
	h.summary = summary_of(h)
	return h
end

local function add_bits(tree, name, range, bits)
	local item = tree:add(f[name], range)

	for _, bit in ipairs(bits) do
		item:add(f[bit], range)
	end
end

local function add_greeting(tree, area)
	local item = tree:add(f.greeting, area(1, 1))

	add_bits(item, "greeting.features", area(4, 2),
		 { "greeting.heartbeat", "greeting.goodbye", "greeting.packing",
		   "greeting.privileged", "greeting.rest", "greeting.items", "greeting.ports",
		   "greeting.replay", "greeting.pieces", "greeting.paths", "greeting.serve",
		   "greeting.credits", "greeting.lanes" })
	item:add(f["greeting.timeout_ms"], area(6, 2), area(6, 2):uint() * 100)
	item:add(f["greeting.incarnation"], area(8, 8))
end

local EXTENSION_FIELDS = {
	[2] = { { "ext.rkey", 4 } },
	[3] = { { "ext.rkey", 4 }, { "ext.offset", 4 } },
	[4] = { { "ext.rdma_bytes", 4 } },
	[5] = { { "ext.paths", 2 } },
	[6] = { { "ext.generation", 4 } },
}

-- There is no length byte, so an unknown type ends the list.
local function add_extensions(tree, area)
	local at = 0

	while at < area:len() do
		local id = area(at, 1):uint()
		local len = EXTENSION_LEN[id]
		if not len or at + 1 + len > area:len() then
			return
		end

		local item = tree:add(f["ext.type"], area(at, 1))
		local body = at + 1
		for _, part in ipairs(EXTENSION_FIELDS[id] or {}) do
			item:add(f[part[1]], area(body, part[2]))
			body = body + part[2]
		end
		at = at + 1 + len
	end
end

local ITEM_RELEASE, ITEM_CHANGES, ITEM_OFFERS, ITEM_MOVE = 1, 2, 8, 11
local ITEM_FIELDS = {
	[3] = { { "item.refused_seq", 8 }, { "item.refused_port", 2 } },
	[4] = { { "item.confirmed_seq", 8 } },
	[5] = { { "item.next_seq", 8 } },
	[6] = { { "item.first_seq", 8 }, { "item.last_seq", 8 } },
	[7] = { { "item.first_seq", 8 }, { "item.last_seq", 8 } },
	[8] = { { "offers.token", 8 }, { "offers.version", 8 } },
	[9] = { { "probe.token", 8 } },
	[10] = { { "echo.stalled", 1 } },
	[11] = { { "move.incarnation", 8 }, { "move.epoch", 8 }, { "move.pause_us", 4 } },
}
local V4_MAPPED = string.rep("\0", 10) .. "\255\255"

local function add_offer(tree, range)
	local item = range(0, 12):raw() == V4_MAPPED and tree:add(f["offer.addr"], range(12, 4)) or
		     tree:add(f["offer.addr6"], range(0, 16))

	item:add(f["offer.rdma"], range(16, 1))
	item:add(f["offer.tcp"], range(16, 1))
	item:add(f["offer.rdma_drained"], range(17, 1))
	item:add(f["offer.tcp_drained"], range(17, 1))
	item:add(f["offer.backup"], range(18, 1))
end

local function add_item_value(item, id, value)
	local at = 0

	item:add(f["item.value"], value)
	if id == ITEM_RELEASE and value:len() >= 4 then
		item:add(f["item.release"], value(0, 4),
			 value(0, 2):uint() .. "." .. value(2, 2):uint())
	elseif id == ITEM_CHANGES then
		for change = 0, value:len() - 4, 4 do
			item:add(value(change + 2, 1):uint() ~= 0 and f.congested_port or f.free_port,
				 value(change, 2))
		end
	end
	for _, part in ipairs(ITEM_FIELDS[id] or {}) do
		if at + part[2] <= value:len() then
			item:add(f[part[1]], value(at, part[2]))
		end
		at = at + part[2]
	end
	if id == ITEM_OFFERS then
		for offer = at, value:len() - 20, 20 do
			add_offer(item, value(offer, 20))
		end
	elseif id == ITEM_MOVE and at + 12 <= value:len() then
		local reason = value(at, 1):uint()

		item:add(f["move.reason"], value(at, 1),
			 REASONS[reason] or reason == 0 and "none" or tostring(reason))
		item:add(f["move.settled"], value(at + 1, 1))
		item:add(f["move.offers_version"], value(at + 4, 8))
	end
end

local function add_items(tree, range)
	local at = 0

	while at + 4 <= range:len() do
		local len = range(at + 2, 2):uint()
		local item = tree:add(f["item.type"], range(at, 2))

		item:add(f["item.critical"], range(at, 2))
		if len > 0 and at + 4 + len <= range:len() then
			add_item_value(item, range(at, 2):uint() % 0x8000, range(at + 4, len))
		end
		at = at + 4 + len + -len % 4
	end
end

local function add_fields(tree, range, at, names, size)
	for _, name in ipairs(names) do
		tree:add(f[name], range(at, size))
		at = at + size
	end
end

local function add_report(tree, range)
	tree:add(f["report.native"], range(0, 1))
	tree:add(f["report.unsure"], range(0, 1))
	for at = 8, range:len() - 24, 24 do
		local item = tree:add(f["op.id"], range(at, 8))

		item:add(f["op.value"], range(at + 8, 8))
		item:add(f["op.outcome"], range(at + 16, 1))
	end
end

-- These use bytes that are padding to a legacy peer.
local function add_additions(tree, range, h)
	local room = range(27, 1)

	if range(26, 1):uint() ~= 0 then
		tree:add(f.control, range(26, 1))
	end
	if room:uint() ~= 0 then
		tree:add(f["room.offered"], room, math.floor(4096 * 2 ^ room:bitfield(4, 4)))
		tree:add(f["room.heeded"], room, math.floor(4096 * 2 ^ room:bitfield(0, 4)))
	end
	if h.lane then
		tree:add(f.lane, range(28, 1), h.lane)
	end
end

-- What headers and records share. `ports` holds both.
local function add_message(tree, h, len, ports, flags)
	tree:add(f.kind, flags, h.kind):set_generated()
	tree:add(f.len, len)
	tree:add(f.sport, ports(0, 2))
	tree:add(f.dport, ports(2, 2))
	tree:add(f.port, ports(0, 2)):set_hidden()
	tree:add(f.port, ports(2, 2)):set_hidden()
	add_bits(tree, "flags", flags,
		 { "flags.map", "flags.ack_required", "flags.resent",
		   "flags.heartbeat_ping", "flags.heartbeat_pong", "flags.unwatched" })
end

local function add_checksum(tree, h, range)
	tree:add(f.checksum, range)
	tree:add(f["checksum.status"], range, h.status):set_generated()
	if h.status == "bad" then
		tree:add_proto_expert_info(bad_checksum)
	elseif h.len > MAX_PAYLOAD then
		tree:add_proto_expert_info(malformed, "The length exceeds 1 MiB and 64 KiB")
	end
end

-- Its ports and its extension area hold other things.
local function add_join(top, range, pinfo, h)
	local tree = open_tree(top, range, pinfo, "join lane=" .. h.sport)

	tree:add(f.kind, range(26, 1), h.kind):set_generated()
	tree:add(f.control, range(26, 1))
	tree:add(f.lane, range(21, 1))
	tree:add(f["join.transport"], range(22, 1))
	tree:add(f["join.tos"], range(23, 1))
	add_checksum(tree, h, range(30, 2))
	tree:add(f["join.token"], range(32, 8))
	tree:add(f["join.answers"], range(40, 1))
	return tree
end

local function add_header(top, range, pinfo, h)
	local tree = open_tree(top, range, pinfo, h.summary)
	local area = range(32, 16)

	tree:add(h.kind == "piece" and f["piece.offset"] or h.kind == "update" and f.recall or
		 h.service and h.kind ~= "report" and f["op.id"] or f.seq, range(0, 8))
	tree:add(f.ack, range(8, 8))
	add_message(tree, h, range(16, 4), range(20, 4), range(24, 1))
	tree:add(f.credit, range(25, 1))
	add_additions(tree, range, h)
	add_checksum(tree, h, range(30, 2))

	if h.kind == "write" or h.kind == "operation" then
		add_fields(tree, area, 0, { "op.key", "op.left" }, 4)
		tree:add(f["op.addr"], area(8, 8))
	elseif h.kind ~= "map" then
		add_extensions(tree, area)
		if range(26, 1):uint() == CONTROL_SERVED then
			tree:add(f["op.id"], area(8, 8))
		end
	elseif area(0, 1):uint() == 0 and area(2, 2):raw() == GREETING_MAGIC then
		add_greeting(tree, area)
	end
	return tree
end

local function add_record(top, range, pinfo, h)
	local tree = open_tree(top, range, pinfo, h.summary)

	tree:add(f["record.step"], range(8, 2))
	tree:add(f.seq, range(8, 2), h.seq):set_generated()
	add_message(tree, h, range(1, 3), range(4, 4), range(0, 1))
	add_checksum(tree, h, range(10, 2))
	return tree
end

local function add_ports(tree, range, offset)
	local bytes, shown = range:raw(), 0

	for index in bytes:gmatch("()[^\0]") do
		local byte = range(index - 1, 1)
		for bit = 0, 7 do
			if byte:bitfield(7 - bit, 1) == 1 then
				tree:add(f.congested_port, byte, (offset + index - 1) * 8 + bit)
				shown = shown + 1
			end
		end
		if shown >= MAX_PORTS_SHOWN then
			return
		end
	end
end

-- `range` may be nil, and begins at `offset` in the message.
local function add_payload(tree, range, h, offset)
	if not range then
		return
	end
	tree:add(f.offset, range, offset):set_generated()
	tree:add(f.payload, range)
	if h.kind == "map" and offset + range:len() <= 8192 then
		add_ports(tree, range, offset)
	elseif (h.kind == "items" or h.kind == "path") and offset == 0 then
		add_items(tree, range)
	elseif h.kind == "report" and offset == 0 then
		add_report(tree, range)
	elseif h.kind == "operation" and range:len() == 40 then
		tree:add(f["op.type"], range(0, 1))
		add_fields(tree, range, 8,
			   { "op.operand", "op.operand_mask", "op.swap", "op.swap_mask" }, 8)
	elseif h.kind == "ping" and h.len == 8 and range:len() == 8 and
	       range(0, 6):raw() == PORT_QUERY_MAGIC then
		tree:add(f.port_query, range(6, 2))
	elseif h.kind == "pong" and h.len == 1 then
		tree:add(f.port_state, range)
	end
end

-- Could this be a header, when nothing says that one begins here?
local function is_plausible(range)
	return range(16, 4):uint() <= MAX_PAYLOAD and range(24, 1):bitfield(1, 1) == 0 and
	       range(29, 1):uint() == 0 and checksum_status(range) ~= "bad"
end

-- TCP

-- A capture that begins within a message is skipped a segment at a time.
local function tcp_frame_len(tvb, _, at)
	local range = captured(tvb, at, HEADER_LEN)

	if not range or range:len() < HEADER_LEN or not is_plausible(range) then
		return tvb:reported_len() - at
	end
	return HEADER_LEN + range(16, 4):uint()
end

local function tcp_frame(tvb, pinfo, top)
	local range = captured(tvb, 0, HEADER_LEN)

	if not range or range:len() < HEADER_LEN then
		open_tree(top, tvb(), pinfo, "header not captured")
	elseif not is_plausible(range) then
		open_tree(top, tvb(), pinfo, "no header"):add_proto_expert_info(
			malformed, "Garbage, or the middle of a message")
	else
		local h = read_header(range)
		local add = h.kind == "join" and add_join or add_header

		add_payload(add(top, range, pinfo, h), captured(tvb, HEADER_LEN, h.len), h, 0)
	end
	return tvb:len()
end

local function tcp_stream(tvb, pinfo, top)
	dissect_tcp_pdus(tvb, top, HEADER_LEN, tcp_frame_len, tcp_frame)
	return tvb:len()
end

-- RoCE: the connection manager

local ib = {}
for name, source in pairs({
	bth = "bth", opcode = "bth.opcode", pad = "bth.padcnt", qp = "bth.destqp",
	psn = "bth.psn", req_id = "cm.req", req_port = "cm.req.serviceid.dport",
	req_qp = "cm.req.localqpn", req_data = "cm.req.ip_cm.private",
	rep_id = "cm.rep.remotecommid", rep_qp = "cm.rep.localqpn",
	rep_data = "cm.rep.private", rej_id = "cm.rej.remotecommid",
	rej_reason = "cm.rej.reason", rej_data = "cm.rej.private",
}) do
	ib[name] = Field.new("infiniband." .. source)
end
local udp_length = Field.new("udp.length")

-- Requests by their target and id, flows by their destination and queue pair,
-- and by packet number what it takes to read that packet again.
local requests, flows, packets = {}, {}, {}

function rds.init()
	requests, flows, packets = {}, {}, {}
end

-- Not pinfo.visited: the first pass of "tshark -2" extracts no fields.
local function first_sight(pinfo)
	if packets[pinfo.number] ~= nil then
		return false
	end
	packets[pinfo.number] = false
	return true
end

local function key_of(address, number)
	return tostring(address) .. " " .. number
end

local function flow_new()
	return { state = {}, recent = {} }
end

local function version_text(range)
	return string.format("%d.%d", range(0, 1):uint(), range(1, 1):uint())
end

local function add_hello(top, data, pinfo, kind, address_len)
	local terms = data(2 * address_len, 24)
	local version, suffix = version_text(terms), address_len == 4 and "" or "6"
	local marked = terms(20, 4):raw() == MARKER

	kind = version == QUERY_VERSION and "query" or version == JOIN_VERSION and "join" or kind
	local tree = open_tree(top, data, pinfo, kind == "query" and kind or
			       string.format("%s version=%s tos=%d%s", kind, version,
					     terms(4, 1):uint(),
					     marked and " extensions" or ""))

	tree:add(f.kind, data, kind):set_generated()
	tree:add(f["cm.src" .. suffix], data(0, address_len))
	tree:add(f["cm.dst" .. suffix], data(address_len, address_len))
	tree:add(f["cm.version"], terms(0, 2), version)
	if kind == "query" then
		tree:add(f["cm.origin_qp"], terms(4, 4))
		tree:add(f["cm.origin_gid"], terms(8, 16))
		return
	end
	if marked then
		tree:add(f["cm.grant"], terms(2, 1))
	end
	tree:add(f["cm.minor_mask"], marked and terms(3, 1) or terms(2, 2))
	tree:add(f["cm.tos"], terms(4, 1))
	if kind == "join" or version == LANE_VERSION then
		tree:add(f["cm.lane"], terms(5, 1))
	end
	tree:add(f["cm.frag_size"], terms(6, 2))
	tree:add(f[kind == "join" and "join.token" or "cm.ack"], terms(8, 8))
	tree:add(f["cm.credits"], terms(16, 4))
	tree:add(f["cm.marked"], terms(20, 4), marked and 1 or 0)
end

local function add_reject(top, data, pinfo)
	local INVALID_SERVICE, CONSUMER = 8, 28
	local reason = ib.rej_reason().value
	local tree = open_tree(top, data, pinfo, reason == INVALID_SERVICE and
			       "reject: no listener" or "reject")

	tree:add(f.kind, data, "reject"):set_generated()
	if reason ~= CONSUMER then
		return
	end

	-- It is in the sender's byte order, and small in that one.
	local big, little = data(0, 4):int(), data(0, 4):le_int()
	tree:add(f["cm.code"], data(0, 4), math.abs(big) < math.abs(little) and big or little)
	if data(4, 4):raw() == MARKER then
		tree:add(f["cm.refusal"], data(8, 1))
		tree:add(f["cm.min_version"], data(12, 2), version_text(data(12, 2)))
		tree:add(f["cm.max_version"], data(14, 2), version_text(data(14, 2)))
	end
end

-- An answer does not name the service, so its request must have been seen.
local function request_of(pinfo, id)
	if first_sight(pinfo) then
		packets[pinfo.number] = requests[key_of(pinfo.src, id.value)] or false
	end
	return packets[pinfo.number] or {}
end

local function cm_request(pinfo, top)
	local address_len = ADDRESS_LEN[ib.req_port().value]

	if first_sight(pinfo) then
		requests[key_of(pinfo.dst, ib.req_id().value)] = {
			address_len = address_len, qp = ib.req_qp().value,
		}
	end
	if address_len then
		add_hello(top, ib.req_data().range, pinfo, "request", address_len)
	end
end

local function cm_reply(pinfo, top)
	local request = request_of(pinfo, ib.rep_id())
	local ours = request.address_len

	-- The numbers of queue pairs are reused, by other protocols too.
	if request.qp and not request.answered then
		request.answered = true
		flows[key_of(pinfo.dst, request.qp)] = ours and flow_new()
		flows[key_of(pinfo.src, ib.rep_qp().value)] = ours and flow_new()
	end
	if ours then
		add_hello(top, ib.rep_data().range, pinfo, "reply", request.address_len)
	end
end

-- RoCE: SENDs
--
-- A SEND is a header with a message or a fragment of one, and then any number of
-- records with theirs. Packets cut a SEND anywhere. Nothing is reassembled: each
-- packet is read from the state that the one before it left.
--
--   h, filled  the header of the incomplete message, and how much of it has come
--   seq        the last number in this SEND, once its header has been read
--   inside     the packet begins within that message's payload
--   carry      or within a record, of which these are the first bytes, in hex
--   lost       or at a place that is not known

local SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY = 0, 1, 2, 4
local BTH_LEN, ICRC_LEN, UDP_LEN = 12, 4, 8
local PSN_RANGE, RECENT_PSNS = 16777216, 1024

local function same_message(a, b)
	return a and a.seq == b.seq and a.len == b.len and a.sport == b.sport and
	       a.dport == b.dport
end

-- Returns `size` bytes if they end in this packet, or nil; and the next position.
local function take_bytes(s, size, tvb, at, stop)
	local len = math.min(size - #(s.carry or "") / 2, stop - at)
	local range = captured(tvb, at, len)

	if not range or range:len() < len then
		s.lost = true
		return nil, stop
	elseif len == size then
		return range, at + len
	end

	local hex = (s.carry or "") .. range:bytes():tohex()
	s.carry = #hex < 2 * size and hex or nil
	return not s.carry and ByteArray.new(hex):tvb("RDS record")() or nil, at + len
end

local function take_payload(s, tree, tvb, at, stop)
	local len = math.min(s.h.len - s.filled, stop - at)

	add_payload(tree, captured(tvb, at, len), s.h, s.filled)
	s.filled = s.filled + len
	s.inside = s.filled < s.h.len
	if not s.inside then
		s.h = nil
	end
	return at + len
end

local function take_frame(s, tvb, at, stop, pinfo, top)
	local range, next_at = take_bytes(s, s.seq and RECORD_LEN or HEADER_LEN, tvb, at, stop)
	if not range then
		return next_at
	end

	local h = s.seq and read_record(range, s.seq) or read_header(range)
	local tree = (s.seq and add_record or add_header)(top, range, pinfo, h)
	s.seq = h.seq
	if h.len > MAX_PAYLOAD or h.status == "bad" then
		s.lost = true
		return stop
	elseif is_ack(h) then
		-- It may stand between the fragments of a message.
		return next_at
	elseif not same_message(s.h, h) then
		s.h, s.filled = h, 0
	end
	return take_payload(s, tree, tvb, next_at, stop)
end

-- Returns the state after the packet.
local function read_packet(before, tvb, at, stop, pinfo, top)
	local opcode = ib.opcode().value
	local s = { h = before.h, filled = before.filled }

	if opcode == SEND_MIDDLE or opcode == SEND_LAST then
		s.seq, s.inside = before.seq, before.inside
		s.carry, s.lost = before.carry, before.lost
	end
	if s.lost or s.inside then
		local tree = open_tree(top, captured(tvb, at, stop - at) or tvb(), pinfo,
				       s.lost and "continued" or "continued: " .. s.h.summary)
		at = s.lost and stop or take_payload(s, tree, tvb, at, stop)
	end
	while at < stop do
		at = take_frame(s, tvb, at, stop, pinfo, top)
	end

	if s.carry and (opcode == SEND_LAST or opcode == SEND_ONLY) then
		open_tree(top, tvb(), pinfo, "cut short"):add_proto_expert_info(
			malformed, "The SEND ends within a header or record")
	end
	return s
end

-- Without the handshake, a header with a true checksum shows a flow to be RDS.
local function find_flow(pinfo, first_bytes)
	local key, opcode = key_of(pinfo.dst, ib.qp().value), ib.opcode().value

	if not flows[key] and (opcode == SEND_FIRST or opcode == SEND_ONLY) and
	   first_bytes and first_bytes:len() == HEADER_LEN and
	   is_plausible(first_bytes) and checksum_status(first_bytes) == "good" then
		flows[key] = flow_new()
	end
	return flows[key]
end

-- Returns the state to read a packet from, and whether the flow goes on from it.
local function locate(flow, psn)
	local recent, opcode = flow.recent[psn % RECENT_PSNS], ib.opcode().value

	if recent and recent.psn == psn then
		return recent.state, false	-- a retransmission
	elseif (opcode == SEND_MIDDLE or opcode == SEND_LAST) and psn ~= flow.next_psn then
		return { lost = true }, false
	end
	flow.recent[psn % RECENT_PSNS] = { psn = psn, state = flow.state }
	flow.next_psn = (psn + 1) % PSN_RANGE
	return flow.state, true
end

local function is_send()
	local opcode = ib.opcode().value

	return opcode <= SEND_LAST or opcode == SEND_ONLY
end

local function send_packet(tvb, pinfo, top)
	local bth, udp = ib.bth().offset, { udp_length() }
	local stop = #udp > 0 and bth + udp[#udp].value - UDP_LEN or tvb:reported_len()
	local at, flow, is_new = bth + BTH_LEN, nil, false

	stop = stop - ICRC_LEN - ib.pad().value
	if first_sight(pinfo) then
		flow = find_flow(pinfo, captured(tvb, at, math.min(HEADER_LEN, stop - at)))
		if flow then
			packets[pinfo.number], is_new = locate(flow, ib.psn().value)
		end
	end
	if packets[pinfo.number] then
		local after = read_packet(packets[pinfo.number], tvb, at, stop, pinfo, top)
		if is_new then
			flow.state = after
		end
	end
end

-- RoCE is read by a postdissector, as no heuristic is sure to get every packet.
local roce = Proto("rds_roce", "Reliable Datagram Sockets over RoCE")

function roce.dissector(tvb, pinfo, top)
	if not ib.psn() then
		return
	elseif is_send() then
		send_packet(tvb, pinfo, top)
	elseif ib.req_data() then
		cm_request(pinfo, top)
	elseif ib.rep_data() then
		cm_reply(pinfo, top)
	elseif ib.rej_data() and request_of(pinfo, ib.rej_id()).address_len then
		add_reject(top, ib.rej_data().range, pinfo)
	end
end

-- This only keeps the heuristics of other protocols from misreading a flow.
local function claim(tvb, pinfo)
	return is_send() and find_flow(pinfo, captured(tvb, 0, HEADER_LEN)) ~= nil
end

rds.dissector = tcp_stream
DissectorTable.get("tcp.port"):add(TCP_PORT, rds)
register_postdissector(roce)
roce:register_heuristic("infiniband.payload", claim)
