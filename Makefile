# SPDX-License-Identifier: GPL-2.0
# The entry points; see "make help". Kbuild describes the module itself.

top := $(dir $(lastword $(MAKEFILE_LIST)))

# Settings reach the scripts through the environment, and as plain text:
# neither make nor a shell interprets a "$" or ";" in a path.
settings := APPEND BENCH CPUS GDB INSTALL_MOD_PATH JOBS KDIR KERNEL KVER MEM MIRROR MODULES OUT \
	ROUNDS SCRIPT SERIES TEST TIMEOUT
$(foreach name,$(settings),$(eval override $(name) := $$(value $(name))))
export $(settings)

.PHONY: modules clean modules_install install uninstall deb demo vm vm2 test test-quick soak \
	bench bench-native htmldocs rustdoc rust-analyzer lint fmt help
.NOTPARALLEL:

ifeq ($(KDIR),)
modules:
	@$(top)tools/build.sh

clean:
	@$(top)tools/clean.sh
else
modules clean:
	@$(top)tools/kbuild/check-paths.sh
	$(MAKE) -C "$$KDIR" M="$(abspath $(top))" $(if $(MO),MO="$(abspath $(MO))") $@
endif

modules_install install uninstall:
	@$(top)tools/kbuild/install.sh $@

deb:
	@$(top)tools/package/build.sh

demo: override SCRIPT := $(top)tools/demo.sh
demo vm:
	@$(top)tools/vm.sh 1

vm2:
	@$(top)tools/vm.sh 2

test test-quick soak:
	@$(top)tools/testing/run.sh $@

bench-native: override BENCH := native
bench bench-native:
	@$(top)tools/bench/run.sh

htmldocs rustdoc rust-analyzer:
	@$(top)tools/describe.sh $@

lint:
	@$(top)tools/lint.sh

fmt:
	@$(top)tools/lint.sh --format

define help
make                   build rdma_rsig.ko for Debian's kernel, in a build root
make KDIR=dir          build it for that kernel, with this host's tools
make modules_install   install those modules; takes KDIR and INSTALL_MOD_PATH
make install           also rsig-disk, defaults, and what other modules build against
make uninstall         remove both again
make deb               build a DKMS package into dist/
make demo              show protected NVMe-oF and iSER in a guest
make test [TEST=name]  run the linters and the tests, or one
make test-quick        run a few of them, in under three minutes
make soak [TEST=name]  run the long tests, or one
make bench             compare rsig with rxe and ISA-L; BENCH=groups, ROUNDS=n
make bench-native      only the transform, on this CPU, in under a minute
make vm [SCRIPT=file]  run a bash script, or a shell, in a guest
make vm2 SCRIPT=file   run it in two guests that share a link
make htmldocs          build the manual into Documentation/output/
make rustdoc           build the crates' pages into Documentation/output/rust/
make rust-analyzer     write rust-project.json for an editor
make lint              run the linters
make fmt               format the Rust and Python source
make clean [KDIR=dir]  remove what was built

Guests:
  MODULES=dir          also build these modules; they replace their namesakes
  KERNEL=debug         boot a kernel with KASAN, lockdep and fault injection
  KDIR=dir             boot this kernel
  OUT=dir              keep the logs, disk images and the script's files
  CPUS=2 MEM=2G        size of each guest
  TIMEOUT=600          seconds until the run fails
  APPEND=text          further kernel arguments
  GDB=1, GDB=wait      listen for gdb; "wait" stops before the first instruction

Tests:
  JOBS=n               how many run at once (default: one per CPU, at most 4)

Set-up:
  SERIES=7.2           the kernel's series (default: 7.3)
  KVER=version         pin the kernel, as in 7.3.8
  MIRROR=url           Debian mirror (default: the host's)
  RSIG_CACHE=dir       cache (default: ~/.cache/rsig)

Documentation/workbench.rst has the details.
endef

help:
	@:$(info $(help))
