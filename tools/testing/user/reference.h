/* SPDX-License-Identifier: GPL-2.0 */
/* Tuples as the specifications define them, bit by bit. It shares nothing with the transform. */
#ifndef REFERENCE_H
#define REFERENCE_H

#include "test.h"

#define APP_TAG		0xa55a
#define STORAGE_TAG	0xfedcba9876543210
/* The third block's carries out of 32 bits. */
#define REF_TAG		0x0123cdeffffffffe

enum guard { T10_CRC, IP_CHECKSUM, WORD_XOR, IEEE_CRC, CASTAGNOLI_CRC, NVME_CRC };
enum field { GUARD, APPLICATION, STORAGE, REFERENCE, FIELDS };

struct format {
	const char *name;
	enum guard guard;
	/* In bytes. It is only a guard if it is no longer than that. */
	unsigned int tuple;
	unsigned int block;
	/* 0 if it is only the tuple. */
	unsigned int meta;
	unsigned int storage_bits;
	bool tuple_first;
	bool inverted_seed;
};

uint64_t guard_of(enum guard guard, bool inverted_seed, const uint8_t *bytes, size_t length);

/* In bits; 0 for one that the format lacks. */
unsigned int width_of(const struct format *format, enum field field);
unsigned int meta_of(const struct format *format);
/* Of an image, in which each block's metadata follows it. */
size_t stride_of(const struct format *format);
uint8_t *tuple_in(const struct format *format, void *image, size_t block);
uint64_t get_field(const struct format *format, const uint8_t *tuple, enum field field);
void put_field(const struct format *format, uint8_t *tuple, enum field field, uint64_t value);

/* Returns the image's length. The metadata outside each tuple is bytes of @extra. */
size_t make_image(const struct format *format, void *image, const void *data, size_t length,
		  uint8_t extra);

#endif /* REFERENCE_H */
