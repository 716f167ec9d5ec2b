#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In two guests with the modules of samples/fixes.

# shellcheck source=tools/testing/host/ulp-plain-host/session.sh
source "$(dirname "$0")/../ulp-plain-host/session.sh"

session off right
