// SPDX-License-Identifier: GPL-2.0
/* What the kernel crate's bindings lack. ffi.rs declares it for Rust. */

#include <linux/blk-integrity.h>
#include <linux/module.h>
#include <linux/t10-pi.h>

/*
 * An open disk can outlive its driver, and then still uses these. So they are
 * here, and it is this module that an open disk holds.
 */
const struct block_device_operations rust_blk_fops = {
	.owner = THIS_MODULE,
};

static void (*module_going)(const void *module);

static int module_event(struct notifier_block *nb, unsigned long state,
			void *module)
{
	if (state == MODULE_STATE_GOING)
		module_going(module);
	return NOTIFY_DONE;
}

static struct notifier_block module_notifier = {
	.notifier_call = module_event,
};

int rust_blk_watch_modules(void (*on_going)(const void *module))
{
	module_going = on_going;
	return register_module_notifier(&module_notifier);
}

void rust_blk_unwatch_modules(void)
{
	unregister_module_notifier(&module_notifier);
}

struct gendisk *rust_blk_alloc_disk(struct blk_mq_tag_set *set,
				    struct queue_limits *lim, void *data)
{
	return blk_mq_alloc_disk(set, lim, data);
}

void rust_blk_set_write_cache(struct queue_limits *lim)
{
	lim->features |= BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA;
}

void rust_blk_set_profile(struct queue_limits *lim, bool has_ref_tags)
{
	lim->integrity = (struct blk_integrity) {
		.flags = BLK_INTEGRITY_DEVICE_CAPABLE |
			 (has_ref_tags ? BLK_INTEGRITY_REF_TAG : 0),
		.csum_type = BLK_INTEGRITY_CSUM_CRC,
		.metadata_size = sizeof(struct t10_pi_tuple),
		.pi_tuple_size = sizeof(struct t10_pi_tuple),
		/* Type 3 leaves the reference tag to the application too. */
		.tag_size = has_ref_tags ? 2 : 6,
	};
}

/*
 * These two return the number of entries, which is at most @room. Their caller
 * is inlined into drivers.
 */
int rust_blk_map_data(struct request *rq, struct scatterlist *sg, size_t room)
{
	if (!blk_rq_nr_phys_segments(rq))
		return 0;
	if (blk_rq_nr_phys_segments(rq) > room)
		return -EMSGSIZE;
	return blk_rq_map_sg(rq, sg);
}
EXPORT_SYMBOL_GPL(rust_blk_map_data);

int rust_blk_map_tuples(struct request *rq, struct scatterlist *sg,
			size_t room)
{
	if (!blk_integrity_rq(rq) || !blk_rq_bytes(rq))
		return 0;
	if (rq->nr_integrity_segments > room)
		return -EMSGSIZE;
	return blk_rq_map_integrity_sg(rq, sg);
}
EXPORT_SYMBOL_GPL(rust_blk_map_tuples);

/* Only bios that ask for the same checks are merged, so the first one tells. */
bool rust_blk_checks(struct request *rq, bool *guard, bool *ref_tag,
		     int *app_tag)
{
	struct bio_integrity_payload *bip;

	bip = rq->bio ? bio_integrity(rq->bio) : NULL;
	if (!bip)
		return false;
	*guard = bip->bip_flags & BIP_CHECK_GUARD;
	*ref_tag = bip->bip_flags & BIP_CHECK_REFTAG;
	*app_tag = bip->bip_flags & BIP_CHECK_APPTAG ? bip->app_tag : -1;
	return true;
}
