# SPDX-License-Identifier: GPL-2.0
# librsigdv, which is also the libibverbs plug-in, and the programs that use it.
#
#   make [RDMA_CORE=dir] [O=dir] [RUSTC=program] [RUSTFLAGS=options]
#   make install|uninstall [O=dir] [DESTDIR=dir] [PREFIX=dir] [LIBDIR=dir] [SYSCONFDIR=dir]
#
# A plug-in needs rdma-core's private headers. RDMA_CORE is the source of the installed
# libibverbs; by default apt fetches it. "install" builds nothing, so root needs neither.

O ?= build
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
SYSCONFDIR ?= /etc
CFLAGS ?= -O2 -g
RUSTC ?= rustc
RDMA_CORE ?= $(O)/rdma-core

# The second number counts the versions in lib/librsigdv.map.
version := 1.1
soname := librsigdv.so.1
library := $(O)/$(soname)

library_objects := $(patsubst %.c,$(O)/%.o,$(wildcard lib/*.c))
ping_objects := $(patsubst %.c,$(O)/%.o,$(wildcard rsig-ping/*.c))
test_objects := $(patsubst %.c,$(O)/%.o,$(wildcard tests/*.c))
programs := $(if $(ping_objects),$(O)/bin/rsig-ping)
pages := $(wildcard man/*.[1-8] rsig-ping/*.[1-8])

# Callbacks have the parameters that their callers choose.
flags := -std=gnu11 -D_GNU_SOURCE -pthread -Iinclude -MD -MP -Wall -Wextra -Werror \
	-Wmissing-prototypes -Wshadow -Wno-unused-parameter
library_flags := -fPIC -fno-semantic-interposition -I../include/uapi \
	$(addprefix -isystem ,$(O)/include $(RDMA_CORE)/kernel-headers $(RDMA_CORE))

# The software path is the kernel's own transform, without Rust's standard library.
crates := $(O)/rust
rust_flags := --edition=2021 --cfg=freestanding -Copt-level=2 -Ccodegen-units=1 -Cpanic=abort \
	-Coverflow-checks -L$(crates) --out-dir=$(crates)
sources_of = $(shell find $(1) -name '*.rs' ! -path '*/tests/*' ! -path '*/benches/*') Makefile

.PHONY: all tests clean install install-tests uninstall
.DELETE_ON_ERROR:

all: $(library) $(programs)
tests: $(O)/bin/rsigdv-test

$(O)/rdma-core/CMakeLists.txt:
	scripts/fetch-rdma-core.sh $(@D)

$(O)/include/config.h: $(RDMA_CORE)/CMakeLists.txt scripts/private-headers.sh
	scripts/private-headers.sh $(RDMA_CORE) $(@D)

$(O)/lib/%.o: lib/%.c $(O)/include/config.h Makefile
	@mkdir -p $(@D)
	$(CC) $(flags) $(library_flags) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(crates)/libpi.rlib: $(call sources_of,../rust/pi)
$(crates)/libverbs.rlib: $(call sources_of,../rust/verbs)
$(crates)/libabi.rlib: $(call sources_of,../rust/abi) $(crates)/libpi.rlib $(crates)/libverbs.rlib
$(crates)/libabi.rlib: private externs := --extern=pi --extern=verbs

$(crates)/lib%.rlib: ../rust/%/lib.rs
	@mkdir -p $(@D)
	$(RUSTC) $(rust_flags) $(RUSTFLAGS) --crate-type=rlib --crate-name=$* $(externs) $<

$(crates)/libstaged.a: $(call sources_of,staged) $(crates)/libabi.rlib
	$(RUSTC) $(rust_flags) $(RUSTFLAGS) --crate-type=staticlib --crate-name=staged -Clto \
		--extern=abi --extern=pi staged/lib.rs

# With "-z defs", the source of another private ABI fails here and not in each verbs program.
$(library): $(crates)/libstaged.a $(library_objects) lib/librsigdv.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -o $@ $(library_objects) $< -libverbs \
		-Wl,--gc-sections,-z,defs,-soname,$(soname),--version-script,lib/librsigdv.map

$(ping_objects) $(test_objects): $(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(O)/bin/rsig-ping: $(ping_objects)
$(O)/bin/rsigdv-test: $(test_objects)
$(O)/bin/rsig-ping $(O)/bin/rsigdv-test: $(library)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.o,$^) $(library) \
		-Wl,--as-needed -lrdmacm -libverbs -lm

-include $(library_objects:.o=.d) $(ping_objects:.o=.d) $(test_objects:.o=.d)

clean:
	rm -rf $(O)

# The shell expands DESTDIR, which may hold any character.
export DESTDIR
prefix = "$$DESTDIR"$(PREFIX)
libdir = "$$DESTDIR"$(LIBDIR)
driver_file = "$$DESTDIR"$(SYSCONFDIR)/libibverbs.d/rsig.driver

pabi = $(shell sed -n 's/.*IBVERBS_PABI_VERSION //p' $(O)/include/config.h)
# libibverbs finds a plug-in by name only in its own folder.
verbs_libdir = $(shell pkg-config --variable=libdir libibverbs)
driver = $(if $(filter $(verbs_libdir),$(LIBDIR)),rsig,$(LIBDIR)/libibverbs/librsig)

install:
	install -D -m 644 -t $(libdir) $(library)
	install -D -m 644 -t $(prefix)/include/infiniband include/infiniband/rsigdv.h
	$(if $(programs),install -D -t $(prefix)/bin $(programs))
	install -d $(libdir)/libibverbs $(libdir)/pkgconfig
	ln -sf $(soname) $(libdir)/librsigdv.so
	ln -sf ../$(soname) $(libdir)/libibverbs/librsig-rdmav$(pabi).so
	sed '1d; s|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(version)|' \
		lib/librsigdv.pc.in | install -m 644 /dev/stdin $(libdir)/pkgconfig/librsigdv.pc
	echo 'driver $(driver)' | install -D -m 644 /dev/stdin $(driver_file)
	scripts/install-pages.sh install $(prefix)/share/man $(pages)

install-tests:
	install -D -t $(prefix)/libexec $(O)/bin/rsigdv-test

uninstall:
	rm -f $(driver_file) $(libdir)/$(soname) $(libdir)/librsigdv.so \
		$(libdir)/libibverbs/librsig-rdmav*.so $(libdir)/pkgconfig/librsigdv.pc \
		$(prefix)/include/infiniband/rsigdv.h \
		$(addprefix $(prefix)/bin/,$(notdir $(programs)))
	scripts/install-pages.sh uninstall $(prefix)/share/man $(pages)
	rmdir $(libdir)/libibverbs $(libdir)/pkgconfig $(prefix)/include/infiniband \
		"$$DESTDIR"$(SYSCONFDIR)/libibverbs.d 2>/dev/null || true
