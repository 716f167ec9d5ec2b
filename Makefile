# SPDX-License-Identifier: GPL-2.0
# The entry points; see "make help". Kbuild describes the module itself.

top := $(dir $(lastword $(MAKEFILE_LIST)))

# Settings reach the scripts through the environment, and as plain text:
# neither make nor a shell interprets a "$" or ";" in a path.
settings := APPEND BASELINE BENCH CPUS GDB ICOUNT INSTALL_MOD_PATH JOBS KDIR KERNEL KVER MEM \
	MIRROR MODULES OUT PARALLEL ROUNDS SCRIPT SERIES TEST TIMEOUT TOLERATE
$(foreach name,$(settings),$(eval override $(name) := $$(value $(name))))
export $(settings)

user_output := $(abspath $(or $(MO),$(top))/user/build)

.PHONY: modules user clean modules_install install uninstall deb demo vm vm2 test test-quick \
	test-list soak bench bench-native htmldocs rustdoc rust-analyzer lint fmt help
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
	$(if $(filter clean,$@),rm -rf "$(user_output)")
endif

user:
	$(MAKE) -C $(top)user $(if $(MO),O="$(user_output)") \
		$(if $(RDMA_CORE),RDMA_CORE="$(abspath $(RDMA_CORE))")

modules_install install uninstall:
	@$(top)tools/kbuild/install.sh $@

deb:
	@$(top)tools/package/build.sh

demo: override SCRIPT := $(top)tools/demo.sh
demo vm:
	@$(top)tools/vm.sh 1

vm2:
	@$(top)tools/vm.sh 2

test test-quick test-list soak:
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
make                   build the library, and rdma_rsig.ko for Debian's kernel, in a build root
make KDIR=dir          build the modules for that kernel, with this host's tools
make user              build the library for this host's libibverbs; takes RDMA_CORE=source
make modules_install   install the modules; takes KDIR and INSTALL_MOD_PATH
make install           also the library, rsig-disk, defaults, and what other modules build against
make uninstall         remove all that again
make deb               build the DKMS package and the library's into dist/
make demo              show protected NVMe-oF and iSER in a guest
make test [TEST=name]  run the linters and the tests, or one
make test-quick        run nvme, iser, c-sample, cargo-pi and cargo-roce
make test-list         list the tests; with TEST=name, its cases
make soak [TEST=name]  run the long tests, or one
make bench             compare rsig with rxe and ISA-L; BENCH=groups, ROUNDS=n
make bench BASELINE=ko also with another build of rdma_rsig.ko, in fio's groups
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
  TIMEOUT=600          seconds from boot until the run fails; 4 hours for a shell or gdb
  APPEND=text          further kernel arguments
  PARALLEL=0           emulate all of a guest's CPUs in one thread, as "make test" does
  ICOUNT=1             one CPU, whose clock advances a nanosecond for each instruction
  TOLERATE=function    go on after a kernel warning in that function
  GDB=1, GDB=wait      listen for gdb; "wait" stops before the first instruction

Tests:
  TEST=name[:case[/subcase]]
                       what to run, as the results name it
  JOBS=n               how many cases run at once (default: one more than CPUs, at most 4)
  OUT=dir              keep each guest's and each case's files
  TIMEOUT=1800         seconds for one case (in a soak: six hours)
  APPEND=ULPS=srp      srp-nfs: only "srp" or "nfs"
  APPEND="MERGED_SEED=0 MERGED_ROUNDS=1"
                       ulp-merged: other errors, and more
  USER_SEED=0          user-limits: other random requests

Soaks (a list has commas, and is by default all):
  TEARDOWN_KINDS=list  reset_controller, remove_target, delete_link, delete_netdev,
                       destroy_qp, connections
  TEARDOWN_ROUNDS=100  of each kind, half on each engine, under NVMe-oF; the three
                       removals get a tenth as many again under iSER
  TEARDOWN_CYCLES=5000 connections; at least 1000
  DEBUG_KINDS=list     debug-kernel: the same teardowns, programs, nvme_host, allocations
  DEBUG_ROUNDS=5       debug-kernel: like TEARDOWN_ROUNDS
  LOAD_MINUTES=30      on each of LOAD_ENGINES=soft,mlx5
  LOSS_MIB=16          what loss writes and verifies over each transport
  LOSS_ERRORS=20       how many writes, and how many reads, it then corrupts
  PYVERBS_RXE=1        pyverbs: also check the list of passes against rxe
  FUZZ_MINUTES=20      for FUZZ_TARGETS=list, side by side
  ROCE_SEEDS=100000    simulation: schedules for each test, from ROCE_FIRST_SEED=0

Set-up:
  SERIES=7.2           the kernel's series (default: 7.3, or the nearest that is left)
  KVER=version         pin the kernel, as in 7.3.8 (default: the newest at the first run)
  MIRROR=url           Debian mirror (default: the host's)
  RSIG_CACHE=dir       cache (default: ~/.cache/rsig)

Documentation/workbench.rst and testing.rst have the details.
endef

help:
	@:$(info $(help))
