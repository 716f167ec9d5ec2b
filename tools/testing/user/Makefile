# SPDX-License-Identifier: GPL-2.0
# rsig-user-test. LIBRARY is the output folder of user/.
#
#   make O=dir LIBRARY=dir DESTDIR=dir

top := ../../..
objects := $(patsubst %.c,$(O)/%.o,$(wildcard *.c))
flags := -std=gnu11 -D_GNU_SOURCE -pthread -O1 -g -I$(top)/user/include -I$(top)/include/uapi \
	-MD -MP -Wall -Wextra -Werror -Wmissing-prototypes -Wshadow -Wno-unused-parameter

.PHONY: install
.DELETE_ON_ERROR:

install: $(O)/rsig-user-test
	install -D -t $(DESTDIR)/usr/local/libexec $<

$(O)/rsig-user-test: $(objects)
	$(CC) -pthread -o $@ $^ $(LIBRARY)/librsigdv.so.1 -libverbs

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(flags) -c -o $@ $<

-include $(objects:.o=.d)
