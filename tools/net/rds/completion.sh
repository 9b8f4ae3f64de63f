# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for rdsctl(8).

# _rdsctl_filter PREVIOUS KEYWORD...: print what may follow in a filter.
_rdsctl_filter()
{
	case $1 in
	state)		echo idle connecting up closing backoff parked dead failed down ;;
	transport)	echo rdma tcp loopback ;;
	kind)		echo privileged unproven ;;
	local)		_rdsctl_local_addresses ;;
	peer)		_rdsctl_peers ;;
	dev)		_rdsctl_devices; _rdsctl_interfaces ;;
	user)		compgen -u ;;
	id|tos|port|pid) ;;
	*)		echo "${@:2}" ;;
	esac
}

_rdsctl_local_addresses()
{
	ip -o address 2>/dev/null | sed -n 's/.* inet6\? \([0-9a-f.:]*\).*/\1/p'
}

_rdsctl_interfaces()
{
	ip -o link 2>/dev/null | sed -n 's/^[0-9]*: \([[:alnum:]_.-]*\)[:@].*/\1/p'
}

_rdsctl_devices()
{
	rdsctl -j dev 2>/dev/null | grep -o '"name":"[[:alnum:]_.-]*"' | cut -d '"' -f 4
}

# Here as above, only plain names: compgen would expand any other.
_rdsctl_namespaces()
{
	ip netns list 2>/dev/null | cut -d ' ' -f 1 | grep -x '[[:alnum:]_.-]*'
}

_rdsctl_peers()
{
	rdsctl -j conn 2>/dev/null | grep -o '"peer":"[0-9a-f.:]*"' | cut -d '"' -f 4
}

# _rdsctl_path CURRENT PREVIOUS OPTION...: for the commands that take a peer.
_rdsctl_path()
{
	case $2 in
	-t)		echo rdma tcp ;;
	-m)		echo latency stream ;;
	-I|-l)		_rdsctl_local_addresses; _rdsctl_interfaces ;;
	-[ciPQsTW])	;;
	*)		[[ $1 != -* ]] || echo -I -Q -t -W "${@:3}"
			_rdsctl_peers ;;
	esac
}

# _rdsctl_checks CURRENT: each check of the selftest, behind those that are typed.
_rdsctl_checks()
{
	local typed=

	[[ ! $1 =~ ^[a-z,]*, ]] || typed=${BASH_REMATCH[0]}
	echo "$typed"{datagrams,large,congestion,write,read,atomics,latency,rate,reset,protection}
}

_rdsctl_endpoints()
{
	rdsctl -j endpoint 2>/dev/null | grep -o '"local":"[0-9a-f.:]*"' | cut -d '"' -f 4
}

# _rdsctl_address PREVIOUS VERB AS_TYPED: for the verbs that take a local address.
_rdsctl_address()
{
	case $2/$1 in
	*/transport)	echo rdma tcp ;;
	*/-W)		;;
	add/"$3")	_rdsctl_local_addresses ;;
	drain/"$3")	_rdsctl_local_addresses; _rdsctl_interfaces ;;
	*/"$3")		_rdsctl_endpoints ;;
	add/*)		echo backup transport ;;
	del/*)		;;
	*)		echo transport ;;
	esac
}

# _rdsctl_expand WORD NAME...: print the name that it is short for, or else itself.
_rdsctl_expand()
{
	local name

	for name in "${@:2}"; do
		[[ $name != "${1,,}"* || ! $1 ]] || { echo "$name"; return; }
	done
	echo "$1"
}

# _rdsctl_words CURRENT PREVIOUS [COMMAND [VERB]]
_rdsctl_words()
{
	local commands=(bench conn dev doctor endpoint help monitor path ping region selftest sock stats
			sweep)
	local keys=(id local peer tos transport) verb

	if [[ $2 =~ ^(-n|--?netns)$ ]]; then
		_rdsctl_namespaces
		return
	fi
	[[ $1 != -* ]] || echo -4 -6 --all-netns --brief --color= --details --help --json \
			       --netns --pretty --statistics --version

	verb=$(_rdsctl_expand "$4" add del drain resume)
	case $(_rdsctl_expand "$3" "${commands[@]}")/$4 in
	/)		echo "${commands[@]}" ;;
	conn/)		echo show reset unpark flush ;;
	path/)		echo show drain resume ;;
	endpoint/)	echo show add del flush load ;;
	path/dr*|path/r*|endpoint/[ad]*)
			_rdsctl_address "$2" "$verb" "$4" ;;
	path/*)		_rdsctl_filter "$2" "${keys[@]}" state kind dev congested ;;
	sock/|dev/|region/)
			echo show ;;
	conn/*)		_rdsctl_filter "$2" "${keys[@]}" state kind dev congested
			[[ ! $2 =~ ^(reset|unpark|flush)$ ]] || echo all ;;
	sock/*)		_rdsctl_filter "$2" "${keys[@]}" port user congested ;;
	region/*)	_rdsctl_filter "$2" pid user ;;
	dev/*)		_rdsctl_devices ;;
	monitor/*)	_rdsctl_filter "$2" "${keys[@]}" state ;;
	stats/*)	echo -a -P
			rdsctl -j stats 2>/dev/null | grep -o '[a-z][a-z0-9_]*' ;;
	doctor/*)	_rdsctl_path "$1" "$2" ;;
	ping/*)		_rdsctl_path "$1" "$2" -c -i -s ;;
	sweep/*)	_rdsctl_path "$1" "$2" -c -f -s ;;
	bench/*)	_rdsctl_path "$1" "$2" -l -m -P -s -T ;;
	selftest/*)	if [[ $2 == -m ]]; then
				_rdsctl_checks "$1"
			else
				_rdsctl_path "$1" "$2" -l -m -P -T
			fi ;;
	esac
}

_rdsctl()
{
	local line=${COMP_LINE:0:COMP_POINT} current word before choices typed plain=()

	# Split afresh, as readline breaks words at the colons of IPv6.
	current=${line##*[[:space:]]}
	read -ra typed <<<"${line%"$current"}"
	for word in "${typed[@]:1}"; do
		[[ $word == -* || $before =~ ^(-n|--?netns)$ ]] || plain+=("$word")
		before=$word
	done

	if [[ ${typed[-1]} == @(-f|load) ]]; then
		compopt -o default 2>/dev/null
		COMPREPLY=()
		return
	fi
	if [[ $current == --color=* ]]; then
		choices="--color=auto --color=always --color=never"
	else
		choices=$(_rdsctl_words "$current" "${typed[-1]}" "${plain[@]:0:2}")
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
	# Readline replaces only its own last word, which is $2.
	COMPREPLY=("${COMPREPLY[@]#"${current%"$2"}"}")
	[[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null
}

complete -F _rdsctl rdsctl
