# SPDX-License-Identifier: GPL-2.0
#
# rdma_rsig.ko is several Rust crates and a little C, linked as one module.
# rdma_ulp.ko is the crate that Rust ULPs use, and rust_blk.ko that of their disks.

# "make clean" has no configuration.
ifdef CONFIG_CC_VERSION_TEXT
include $(src)/tools/kbuild/requirements.mk
include $(src)/tools/kbuild/metadata.mk
endif
include $(src)/tools/kbuild/features.mk
clean-files += rust/kernel-metadata

bindings := rust/bindings/lib
verbs    := rust/verbs/lib
pi       := rust/pi/lib
abi      := rust/abi/lib
roce     := rust/roce/lib
rdma     := rust/rdma/lib
mlx5     := rust/mlx5/lib
midlayer := drivers/infiniband/core/ib_sig
provider := drivers/infiniband/sw/rsig/rsig
loan     := rust/loan/lib
ulp      := rust/rdma/ulp/lib
block    := rust/block/lib

obj-m := rdma_rsig.o rdma_ulp.o rust_blk.o

rdma_rsig-y := $(addsuffix .o, $(provider) $(midlayer) $(mlx5) $(rdma) $(roce) $(abi) $(pi))
rdma_rsig-y += $(verbs).o $(bindings).o rust/bindings/shims.o drivers/infiniband/core/sig_exports.o
rdma_rsig-y += drivers/infiniband/sw/rsig/trace.o

rdma_ulp-y := $(ulp).o $(loan).o rust/bindings/shims/ulp.o rust/rdma/ulp/exports_generated.o

rust_blk-y := $(block).o rust/block/glue.o rust/block/exports_generated.o

ccflags-y := -I$(src)/include

# The shims' only declarations are the ones that bindgen derives from them.
CFLAGS_REMOVE_rust/bindings/shims.o := -Wmissing-prototypes -Wmissing-declarations
CFLAGS_REMOVE_rust/bindings/shims/ulp.o := $(CFLAGS_REMOVE_rust/bindings/shims.o)
CFLAGS_REMOVE_rust/block/glue.o := $(CFLAGS_REMOVE_rust/bindings/shims.o)

# $(call crate,name,root file without .rs,names of the crates that it uses)
define crate
crates += $1
crate-root-$1 := $2
crate-uses-$1 := $3
RUSTFLAGS_$2.o := --crate-name $1 --emit=metadata=$(obj)/rust/lib$1.rmeta \
	-L $(obj)/rust $(addprefix --extern ,$3)
$(obj)/$2.o: $(foreach used,$3,$(obj)/$(crate-root-$(used)).o) $(crate-inputs) | $(generated)
clean-files += rust/lib$1.rmeta
endef

generated := $(obj)/rust/bindings/bindings_generated.rs

$(eval $(call crate,rdma_bindings,$(bindings)))
$(eval $(call crate,verbs,$(verbs)))
$(eval $(call crate,pi,$(pi)))
$(eval $(call crate,abi,$(abi),pi verbs))
$(eval $(call crate,roce,$(roce),verbs))
$(eval $(call crate,mlx5,$(mlx5),pi verbs))
$(eval $(call crate,rdma,$(rdma),abi rdma_bindings pi verbs))
$(eval $(call crate,ib_sig,$(midlayer),rdma_bindings pi rdma verbs))
$(eval $(call crate,rsig,$(provider),mlx5 pi roce rdma verbs))
$(eval $(call crate,loan,$(loan)))
$(eval $(call crate,rdma_ulp,$(ulp),rdma_bindings loan pi rdma verbs))
$(eval $(call crate,rust_blk,$(block),loan))

RUSTFLAGS_$(rdma).o += @$(features)
$(obj)/$(rdma).o: $(features)

# Generic code is compiled into its user, and may call any global symbol of the
# crate. So all but module!'s are exported, as the kernel does for its own crates.
quiet_cmd_crate_exports = EXPORTS $@
      cmd_crate_exports = { echo '$(pound)include <linux/export.h>'; \
	$(NM) --defined-only --extern-only --format=just-symbols $< | \
	sed -n '/__module_init/!s/^_R.*/extern int &; EXPORT_SYMBOL_GPL(&);/p'; } > $@

exports := rust/rdma/ulp/exports_generated.c rust/block/exports_generated.c
targets += $(exports)
$(addprefix $(obj)/,$(exports)): $(obj)/%/exports_generated.c: $(obj)/%/lib.o FORCE
	$(call if_changed,crate_exports)

# libclang rejects many of GCC's options, so it gets only those that shape types.
bindgen-c-flags = $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
	-include $(srctree)/include/linux/compiler_types.h \
	$(filter -I% -D% -std=% -fms-% -funsigned-char -fshort-wchar, \
		$(_c_flags) $(KBUILD_CFLAGS_MODULE) $(modname_flags)) \
	-Wp,-MMD,$(depfile) -w -fno-builtin -D__BINDGEN__

quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = set -f; $(BINDGEN) $< \
	$$(grep -v '^$(pound)' $(src)/rust/bindings/bindgen_parameters) \
	--rust-target 1.85 --use-core --ctypes-prefix ffi -o $@ -- $(bindgen-c-flags); set +f

targets += rust/bindings/bindings_generated.rs
$(generated): $(src)/rust/bindings/shims.c $(src)/rust/bindings/bindgen_parameters FORCE
	$(call if_changed_dep,bindgen)

$(obj)/$(bindings).o: $(generated)
export RDMA_BINDINGS := $(abspath $(generated))

ifdef DESCRIBE
include $(src)/tools/kbuild/describe.mk
endif
