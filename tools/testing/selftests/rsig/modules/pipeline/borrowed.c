// SPDX-License-Identifier: GPL-2.0
/* The conformance module's means to write cases. Kbuild shares no object between modules. */
#include "buffer.c"
#include "harness.c"
#include "pair.c"
