# SPDX-License-Identifier: GPL-2.0

TEST_PROGS := rsig.sh
TEST_FILES := settings

include $(KSRC)/tools/testing/selftests/lib.mk
