// SPDX-License-Identifier: GPL-2.0

#include "reference.h"

static uint64_t reflected_crc(uint64_t polynomial, uint64_t ones, bool inverted_seed,
			      const uint8_t *bytes, size_t length)
{
	uint64_t crc = inverted_seed ? 0 : ones;

	for (size_t i = 0; i < length; i++) {
		crc ^= bytes[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (-(crc & 1) & polynomial);
	}
	return crc ^ ones;
}

static uint16_t short_guard(enum guard guard, uint32_t sum, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		uint16_t part = guard == T10_CRC || i % 2 == 0 ? bytes[i] << 8 : bytes[i];

		sum = guard == IP_CHECKSUM ? sum + part : sum ^ part;
		for (int bit = 0; guard == T10_CRC && bit < 8; bit++)
			sum = sum << 1 ^ (-(sum >> 15) & 0x18bb7);
		sum = (sum & 0xffff) + (sum >> 16);
	}
	return guard == IP_CHECKSUM ? ~sum : sum;
}

uint64_t guard_of(enum guard guard, bool inverted_seed, const uint8_t *bytes, size_t length)
{
	switch (guard) {
	case IEEE_CRC:
		return reflected_crc(0xedb88320, UINT32_MAX, inverted_seed, bytes, length);
	case CASTAGNOLI_CRC:
		return reflected_crc(0x82f63b78, UINT32_MAX, inverted_seed, bytes, length);
	case NVME_CRC:
		return reflected_crc(0x9a6c9329ac4bc9b5, UINT64_MAX, inverted_seed, bytes, length);
	default:
		return short_guard(guard, inverted_seed ? UINT16_MAX : 0, bytes, length);
	}
}

unsigned int width_of(const struct format *format, enum field field)
{
	unsigned int guard = format->guard == NVME_CRC ? 64 : format->guard >= IEEE_CRC ? 32 : 16;
	unsigned int rest = 8 * format->tuple - guard;

	switch (field) {
	case GUARD:
		return guard;
	case APPLICATION:
		return rest ? 16 : 0;
	case STORAGE:
		return format->storage_bits;
	default:
		return rest ? rest - 16 - format->storage_bits : 0;
	}
}

unsigned int meta_of(const struct format *format)
{
	return format->meta ?: format->tuple;
}

size_t stride_of(const struct format *format)
{
	return format->block + meta_of(format);
}

uint8_t *tuple_in(const struct format *format, void *image, size_t block)
{
	size_t offset = format->tuple_first ? format->block : stride_of(format) - format->tuple;

	return image + block * stride_of(format) + offset;
}

static unsigned int first_bit(const struct format *format, enum field field)
{
	return field == GUARD ? 0 : first_bit(format, field - 1) + width_of(format, field - 1);
}

uint64_t get_field(const struct format *format, const uint8_t *tuple, enum field field)
{
	unsigned int at = first_bit(format, field), end = at + width_of(format, field);
	uint64_t value = 0;

	for (; at < end; at++)
		value = value << 1 | !!(tuple[at / 8] & 0x80 >> at % 8);
	return value;
}

void put_field(const struct format *format, uint8_t *tuple, enum field field, uint64_t value)
{
	unsigned int start = first_bit(format, field), at = start + width_of(format, field);

	for (; at-- > start; value >>= 1) {
		tuple[at / 8] &= ~(0x80 >> at % 8);
		tuple[at / 8] |= (value & 1) << (7 - at % 8);
	}
}

size_t make_image(const struct format *format, void *image, const void *data, size_t length,
		  uint8_t extra)
{
	const size_t blocks = length / format->block;

	for (size_t i = 0; i < blocks; i++) {
		uint8_t *block = image + i * stride_of(format), *tuple = tuple_in(format, image, i);

		memcpy(block, data + i * format->block, format->block);
		memset(block + format->block, extra, meta_of(format));
		put_field(format, tuple, GUARD,
			  guard_of(format->guard, format->inverted_seed, block, tuple - block));
		put_field(format, tuple, APPLICATION, APP_TAG);
		put_field(format, tuple, STORAGE, STORAGE_TAG);
		put_field(format, tuple, REFERENCE, REF_TAG + i);
	}
	return blocks * stride_of(format);
}
