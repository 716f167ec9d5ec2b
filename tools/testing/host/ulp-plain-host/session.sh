# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# In two guests: node 1 exports a protected namespace over rsig, and node 2 uses it over rxe.
# The two ends keep in step by their calls of "meet".

# shellcheck source=tools/testing/host/wire/pair.sh
source "${BASH_SOURCE[0]%/*}/../wire/pair.sh"

one_block_at=$((1 << 20))
many_blocks_at=$((2 << 20))
many_blocks=16
rotten_block_at=$((3 << 20))

# Its tuple has the right reference tag, and the guard of a block of zeroes.
store_rotten_block()
{
	local lba=$((rotten_block_at / 512))

	printf '%512s' rotten >"$SHARED/rotten"
	printf '%016X' "$lba" | basenc --decode --base16 >/tmp/tuple
	nvme write "$backing" --start-block "$lba" --block-count 0 --data-size 512 \
		--data "$SHARED/rotten" --metadata-size 8 --metadata /tmp/tuple
	mark_kernel_log
	fails_with "$protection_error" read_direct "$backing" "$rotten_block_at" 512
	expect_logged 'sct 0x2 / sc 0x82'
}

# QEMU checks the tuples of each read.
medium_is_right()
{
	expect_data "$backing" "$many_blocks_at" "$SHARED/many"
	expect_at_least "the rise of sig_guard_errors" "$(rise_of sig_guard_errors)" 1
	expect_rise sig_reftag_errors 0
}

medium_is_wrong()
{
	read_direct "$backing" "$many_blocks_at" 512 | cmp --bytes 512 - "$SHARED/many"
	mark_kernel_log
	fails_with "$protection_error" read_direct "$backing" $((many_blocks_at + 512)) 512
	expect_logged 'sct 0x2 / sc 0x84'
	expect_rise sig_blocks_checked 0
}

rotten_read_is_right()
{
	fails_with "$protection_error" read_direct "$disk" "$rotten_block_at" 512
}

rotten_read_is_wrong()
{
	expect_data "$disk" "$rotten_block_at" "$SHARED/rotten"
}

# target QUIRKS RESULT
target()
{
	local counter

	modprobe rdma_rsig
	[[ $1 == on ]] || echo "$1" >/sys/module/rdma_rsig/parameters/quirks
	start_target --provider rsig
	store_rotten_block
	mark_counters
	meet
	meet
	expect_rise sig_blocks_generated $((1 + many_blocks)) icrc_errors 0 qp_errors 0
	for counter in quirk_type1_tags quirk_added_checks; do
		if [[ $1 == on ]]; then
			expect_at_least "the rise of $counter" "$(rise_of "$counter")" 1
		else
			expect_rise "$counter" 0
		fi
	done
	expect_at_least "the port's inline data size" \
		"$(cat /sys/kernel/config/nvmet/ports/*/param_inline_data_size)" 4096
	expect_data "$backing" "$one_block_at" "$SHARED/one"
	"medium_is_$2"
}

# initiator RESULT
initiator()
{
	meet
	random_file "$SHARED/one" 512
	random_file "$SHARED/many" $((many_blocks * 512))
	start_initiator --provider rxe
	expect "the integrity format" "$(disk_attribute "$disk" integrity/format)" none
	# Four units of 16 bytes are the command alone: nvmet offers no inline data.
	nvme id-ctrl "$disk" | grep -Ex 'ioccsz +: 4'

	write_direct "$disk" "$one_block_at" "$SHARED/one"
	write_direct "$disk" "$many_blocks_at" "$SHARED/many"
	expect_data "$disk" "$one_block_at" "$SHARED/one"
	expect_data "$disk" "$many_blocks_at" "$SHARED/many"
	"rotten_read_is_$1"
	meet
}

# session on|off right|wrong: with the quirks set so, the tags and the checks are that.
session()
{
	on_target target "$1" "$2"
	on_initiator initiator "$2"
	disconnect
}
