#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# For "make vm SCRIPT=...". Without the quirks, a passthrough read without a buffer makes
# nvme-rdma check the status of a NULL MR, which crashes the guest.

set -eu -o pipefail

modprobe rdma_rsig
echo off >/sys/module/rdma_rsig/parameters/quirks
disk=$(rsig-disk up nvme)
nvme io-passthru "$disk" --opcode 2 --namespace-id 1 || true
echo "not reproduced: the guest survived"
