# SPDX-License-Identifier: GPL-2.0
# Programs that use librsigdv. Copy this folder anywhere, and run make.

CFLAGS ?= -O2 -g -Wall -Wextra
CPPFLAGS += $(shell pkg-config --cflags librsigdv librdmacm)
LDLIBS += $(shell pkg-config --libs librsigdv librdmacm)

programs := nvme-pi counter

all: $(programs)

nvme-pi: nvme-pi.o fabrics.o
nvme-pi.o fabrics.o: fabrics.h

clean:
	rm -f $(programs) *.o

.PHONY: all clean
