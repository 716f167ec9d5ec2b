#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The Rust API for ULPs: its sample, and the suites of modules/rust_ulp.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/cases.sh
source "$(dirname "$0")/lib/cases.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/loopback.sh
source "$(dirname "$0")/lib/loopback.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/rust-ulp.sh
source "$(dirname "$0")/lib/rust-ulp.sh"

after_failure()
{
	dmesg | grep 'rust_ulp_test: ' | grep -v ': ok ' | tail -n 20
	rmmod rust_ulp_test rust_sig_sample 2>/dev/null
}

# add_link soft|mlx5|rxe: adds an rsig link with that engine, or an rxe link.
add_link()
{
	if [[ $1 == rxe ]]; then
		add_loopback_link rxe
	else
		choose_engine "$1"
		add_loopback_link rsig
		expect_engine "$1"
		mark_counters
	fi
	ip address add 2001:db8::1/64 dev "net-$link" nodad
	eventually grep -qs '^2001:0db8:' "/sys/class/infiniband/$link/ports/1/gids/"{0..7}
}

# with_link KIND CASE...: runs a case on a new link. It must leave no resources, and break
# no rule of mlx5.
with_link()
{
	local before

	add_link "$1"
	before=$(resources)
	mark_kernel_log
	"${@:2}"
	expect "the link's resources" "$(resources)" "$before"
	[[ $1 == rxe ]] || expect_rise sig_misuses 0
	remove_loopback_link
}

sample_finds_the_bad_block()
{
	modprobe rust_sig_sample ipv4=0xc0000201
	expect_logged 'the target found a bad guard in block 5$'
	expect_logged 'the initiator found a bad guard in block 5$'
	# Only the target checks the write. Both ends check the read.
	expect_rise sig_blocks_generated 8 sig_blocks_checked 24 sig_guard_errors 2 \
		sig_reftag_errors 0 sig_apptag_errors 0
	rmmod rust_sig_sample
}

sample_fails_on_a_wrong_verdict()
{
	set_injector data send
	fails_with 'Invalid or incomplete multibyte' modprobe rust_sig_sample ipv4=0xc0000201
}

sample_needs_an_address()
{
	fails_with 'Cannot assign requested address' modprobe rust_sig_sample
}

sample_needs_signatures()
{
	fails_with 'Operation not supported' modprobe rust_sig_sample ipv4=0xc0000201
}

# during SUITE COMMAND...: runs the command when the suite's one case is ready for it.
during()
{
	local suite

	suite_passes "$1" 1 &
	suite=$!
	eventually expect_logged '^rust_ulp_test: ready$' 2>/dev/null
	"${@:2}"
	wait "$suite"
}

# survives_removal KIND SUITE
survives_removal()
{
	add_link "$1"
	mark_kernel_log
	during "$2" rdma link delete "$link"
}

follows_a_second_device()
{
	ip link add ulp1 up type dummy
	ip address add 203.0.113.1/24 dev ulp1
	during arrival rdma link add second type rsig netdev ulp1
	rdma link delete second
}

unloading_destroys_forgotten_handles()
{
	suite_passes forget 1
	[[ $(rdma resource show qp link "$link/1") == *'type RC'* ]]
	rmmod rdma_ulp
}

only_the_ulp_module_needs_rdma_cm()
{
	[[ $(modinfo --field depends rdma_ulp) == *rdma_cm* ]]
	[[ $(modinfo --field depends rdma_rsig) != *rdma_cm* ]]
}

modules_unload()
{
	rmmod rdma_ulp rdma_rsig
}

modprobe -a rdma_rsig rdma_rxe
run_cases \
	'with_link soft sample_finds_the_bad_block' \
	'with_link soft sample_fails_on_a_wrong_verdict' \
	'with_link soft sample_needs_an_address' \
	'with_link soft suite_passes connections 12' \
	'with_link soft suite_passes messages 8' \
	'with_link soft suite_passes signatures 12' \
	'with_link soft suite_passes ranges 2' \
	'with_link soft suite_passes rsig_ranges 2' \
	'with_link soft suite_passes immediate_sends 2' \
	'with_link soft suite_passes immediate_writes 4' \
	'with_link soft suite_passes srqs 6' \
	'with_link soft follows_a_second_device' \
	'with_link soft unloading_destroys_forgotten_handles' \
	'with_link soft suite_passes counters 4' \
	'survives_removal soft counter_removal' \
	'survives_removal soft idle' \
	'survives_removal soft busy' \
	'survives_removal soft srq_removal' \
	'with_link mlx5 sample_finds_the_bad_block' \
	'with_link mlx5 suite_passes counters 4' \
	'with_link mlx5 suite_passes signatures 12' \
	'with_link mlx5 suite_passes rsig_ranges 2' \
	'with_link mlx5 suite_passes immediate_writes 4' \
	'survives_removal mlx5 busy' \
	'with_link rxe sample_needs_signatures' \
	'with_link rxe suite_passes no_counters 1' \
	'with_link rxe suite_passes connections 12' \
	'with_link rxe suite_passes messages 8' \
	'with_link rxe suite_passes ranges 2' \
	'with_link rxe suite_passes immediate_sends 2' \
	'with_link rxe suite_passes srqs 6' \
	only_the_ulp_module_needs_rdma_cm \
	modules_unload
