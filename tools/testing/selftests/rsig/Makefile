# SPDX-License-Identifier: GPL-2.0

TEST_PROGS := nvme.sh
TEST_PROGS += nvme-srq.sh
TEST_PROGS += iser.sh
TEST_PROGS += immediate.sh
TEST_PROGS += inject.sh
TEST_PROGS += link.sh
TEST_PROGS += netdev.sh
TEST_PROGS += manual.sh
TEST_PROGS += removal.sh
TEST_PROGS += rsig-disk.sh
TEST_PROGS += rsig-disk-add.sh
TEST_PROGS += disk-file.sh
TEST_PROGS += ulp-matrix.sh
TEST_PROGS += ulp-bugs.sh
TEST_PROGS += ulp-merged.sh
TEST_PROGS += srp-nfs.sh
TEST_PROGS += c-sample.sh
TEST_PROGS += mr-counters.sh
TEST_PROGS += rust-ulp.sh
TEST_PROGS += conformance.sh
TEST_PROGS += bad-peer.sh
TEST_PROGS += engines.sh
TEST_PROGS += quirks.sh
TEST_PROGS += limits.sh
TEST_PROGS += mlx5-ulps.sh

TEST_FILES := lib settings ulps

include $(KSRC)/tools/testing/selftests/lib.mk
