# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Cases that take something away from under protected I/O, any number of times.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/cases.sh
source "${BASH_SOURCE[0]%/*}/cases.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/disk.sh
source "${BASH_SOURCE[0]%/*}/disk.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/objects.sh
source "${BASH_SOURCE[0]%/*}/objects.sh"

# rsig-disk is too slow for each round, so NVMe-oF's rounds repeat only what they undid, and
# connect one short queue.
netdev=rsignet0
nqn=nqn.2026-01.invalid.rsig:disk
nvme_target=/sys/kernel/config/nvmet
nvme_export=$nvme_target/ports/4420/subsystems/$nqn
iser_portal_group=/sys/kernel/config/target/iscsi/iqn.2026-01.invalid.rsig:disk/tpgt_1
blocks_checked=/sys/class/infiniband/$link/ports/1/hw_counters/sig_blocks_checked

after_failure()
{
	nvme disconnect --nqn "$nqn"
	disconnect_all
}

# Sets controller, disk, and path: the sysfs folder whose requests go to the driver.
find_nvme_disk()
{
	local paths=(/sys/class/nvme-fabrics/ctl/nvme*/nvme*n1) name reads

	path=${paths[0]} controller=${paths[0]%/*}
	[[ -e $path/stat ]] || return
	for name in /sys/block/nvme*n1/device/subsysnqn; do
		disk=${name#/sys/block/} disk=/dev/${disk%%/*}
		if [[ -b $disk && $(<"$name") == "$nqn" ]]; then
			read -r reads _ <"$path/stat"
			# Once the partition scan has begun, opening waits for its end.
			((reads)) && : <"$disk"
			return
		fi
	done
	return 1
}

find_iser_disk()
{
	disk=$(</run/rsig-disk/iser/disk)
	path=/sys/block/${disk##*/}
}

# keep_moving DD_OPERAND...: fails with the first I/O that does, and succeeds on SIGTERM.
keep_moving()
{
	trap - ERR
	trap 'kill $! || true; wait; exit 0' TERM
	while :; do
		dd bs=1M count=32 status=none "$@" &
		wait $! || exit 1
	done
}

# start_io ROUND: reads the half of the disk that the last round wrote to, and writes the other.
start_io()
{
	keep_moving if="$disk" of=/dev/null iflag=direct skip=$((($1 + 1) % 2 * 32)) &
	reader=$!
	keep_moving if=/dev/zero of="$disk" oflag=direct conv=notrunc,nocreat seek=$(($1 % 2 * 32)) &
	writer=$!
}

# protected_io_is_in_flight BLOCKS_CHECKED_BEFORE: the block layer has both reads and writes in
# the driver, and the device is checking blocks.
protected_io_is_in_flight()
{
	local reads writes checked

	read -r checked <"$blocks_checked"
	read -r reads writes <"$path/inflight"
	((checked - $1 >= 1024 && reads && writes))
}

await_protected_io()
{
	eventually protected_io_is_in_flight "$(<"$blocks_checked")"
}

delete_link()
{
	rdma link delete "$link"
	link_is_gone
}

delete_netdev()
{
	ip link delete "$netdev"
	eventually link_is_gone
}

unload_module()
{
	rmmod rdma_rsig
	link_is_gone
}

controller_has_noticed()
{
	! { [[ $(<"$controller/state") == live ]]; } 2>/dev/null
}

remove_target()
{
	if [[ $transport == iser ]]; then
		echo 0 >"$iser_portal_group/enable"
	else
		rm "$nvme_export"
		eventually controller_has_noticed
	fi
}

disconnect_nvme()
{
	# The loss of its device deletes a controller too.
	{ echo 1 >"$controller/delete_controller"; } 2>/dev/null || true
	eventually test ! -e "$controller"
	[[ ! -L $nvme_export ]] || rm "$nvme_export"
}

disconnect_iser()
{
	rsig-disk down iser
}

restore_link()
{
	if [[ ! -e /sys/class/net/$netdev ]]; then
		ip -batch - <<-END
			link add $netdev up mtu 9000 type dummy
			address add 192.0.2.1/24 dev $netdev
		END
	fi
	[[ -e /sys/class/infiniband/$link ]] || rdma link add "$link" type rsig netdev "$netdev"
}

connect_nvme()
{
	if [[ ! -d /run/rsig-disk/nvme ]]; then
		modprobe nvme_rdma
		rsig-disk up nvme --target-only --netdev "$netdev"
	else
		ln -s "$nvme_target/subsystems/$nqn" "$nvme_export"
	fi
	echo "transport=rdma,traddr=192.0.2.1,trsvcid=4420,nqn=$nqn,keep_alive_tmo=60,\
hostnqn=$(</etc/nvme/hostnqn),hostid=$(</etc/nvme/hostid),nr_io_queues=1,queue_size=16" \
		>/dev/nvme-fabrics
	eventually find_nvme_disk
}

connect_iser()
{
	connect iser --netdev "$netdev"
	find_iser_disk
}

# connect_on ENGINE
connect_on()
{
	choose_engine "$1"
	restore_link
	expect_engine "$1"
	"connect_$transport"
}

# use TRANSPORT ENGINE: connects the disk that the next cases use.
use()
{
	transport=$1
	modprobe dummy numdummies=0
	connect_on "$2"
	expect_format 1
	expect_protected_io
}

# survives TRANSPORT REMOVAL [ROUNDS]
survives()
{
	local round engine

	transport=$1 engine=$(<"/sys/class/infiniband/$link/engine")
	"find_${transport}_disk"
	mark_kernel_log
	for ((round = 0; round < ${3:-1}; round++)); do
		start_io "$round"
		await_protected_io
		"$2"
		# Until then, the ULPs may hold the errors back.
		"disconnect_$transport"
		! wait "$reader" || fail "reading succeeded without a connection"
		! wait "$writer" || fail "writing succeeded without a connection"
		connect_on "$engine"
	done
	expect_not_logged 'PI error found|QID [0-9]+ timeout'
}

# io_survives_controller_reset [ROUNDS]
io_survives_controller_reset()
{
	local round

	find_nvme_disk
	mark_kernel_log
	start_io 0
	for ((round = 0; round < ${1:-1}; round++)); do
		await_protected_io
		echo 1 >"$controller/reset_controller"
	done
	await_protected_io
	kill "$reader" "$writer"
	wait "$reader"
	wait "$writer"
	expect "the number of resets" "$(count_logged 'creating 1 I/O queues')" "${1:-1}"
	expect_not_logged 'PI error found'
}

# still_works TRANSPORT: moves data, catches a corruption, and takes everything down.
still_works()
{
	transport=$1
	"find_${transport}_disk"
	expect_protected_io

	mark_kernel_log
	set_injector data send
	fails_protection write_direct "$disk" "$io_offset" /tmp/data
	set_injector off
	expect_guard_errors_at target

	[[ $transport != nvme ]] || nvme disconnect --nqn "$nqn"
	rsig-disk down "$transport"
	delete_netdev
}
