// SPDX-License-Identifier: GPL-2.0

//! CRCs by tables, a word at a time, for what no vector path takes.

use pi::Crcs;

const WORD: usize = 8;

/// Table `n` has what a byte leaves in the register when `n` more have followed it.
///
/// The register's lowest byte is the next to leave, so an unreflected one has its bytes swapped.
struct Slices([[u64; 256]; WORD]);

enum Polynomial {
    Reflected(u64),
    Unreflected(u16),
}

impl Polynomial {
    const fn remainder(&self, byte: u8) -> u64 {
        let (mut reflected, mut unreflected, mut bit) = (byte as u64, (byte as u16) << 8, 0);
        while bit < 8 {
            match *self {
                Self::Reflected(p) => reflected = (reflected >> 1) ^ (p * (reflected & 1)),
                Self::Unreflected(p) => {
                    unreflected = (unreflected << 1) ^ (p * (unreflected >> 15))
                }
            }
            bit += 1;
        }
        match self {
            Self::Reflected(_) => reflected,
            Self::Unreflected(_) => unreflected.swap_bytes() as u64,
        }
    }
}

impl Slices {
    const fn new(polynomial: Polynomial) -> Self {
        let (mut tables, mut index) = ([[0; 256]; WORD], 0);
        while index < WORD * 256 {
            let (slice, byte) = (index / 256, index % 256);
            tables[slice][byte] = match slice {
                0 => polynomial.remainder(byte as u8),
                _ => {
                    (tables[slice - 1][byte] >> 8)
                        ^ tables[0][tables[slice - 1][byte] as u8 as usize]
                }
            };
            index += 1;
        }
        Self(tables)
    }

    fn update(&self, mut crc: u64, mut bytes: &[u8]) -> u64 {
        while let Some((word, rest)) = bytes.split_first_chunk() {
            let leaving = (crc ^ u64::from_le_bytes(*word)).to_be_bytes();
            let parts = self.0.iter().zip(leaving);
            crc = parts.fold(0, |crc, (table, byte)| crc ^ table[usize::from(byte)]);
            bytes = rest;
        }
        bytes.iter().fold(crc, |crc, byte| {
            (crc >> 8) ^ self.0[0][usize::from(crc as u8 ^ byte)]
        })
    }
}

static CRC16: Slices = Slices::new(Polynomial::Unreflected(0x8bb7));
static CRC32: Slices = Slices::new(Polynomial::Reflected(0xedb8_8320));
static CRC32C: Slices = Slices::new(Polynomial::Reflected(0x82f6_3b78));
static CRC64: Slices = Slices::new(Polynomial::Reflected(0x9a6c_9329_ac4b_c9b5));

pub(crate) struct Tables;

impl Crcs for Tables {
    fn crc16(&self, crc: u16, bytes: &[u8]) -> u16 {
        (CRC16.update(crc.swap_bytes().into(), bytes) as u16).swap_bytes()
    }

    fn crc32(&self, crc: u32, bytes: &[u8]) -> u32 {
        CRC32.update(crc.into(), bytes) as u32
    }

    fn crc32c(&self, crc: u32, bytes: &[u8]) -> u32 {
        CRC32C.update(crc.into(), bytes) as u32
    }

    fn crc64(&self, crc: u64, bytes: &[u8]) -> u64 {
        CRC64.update(crc, bytes)
    }
}

#[test]
fn published_values_however_the_bytes_are_cut() {
    for cut in 0..=9 {
        let (a, b) = b"123456789".split_at(cut);
        assert_eq!(Tables.crc16(Tables.crc16(0, a), b), 0xd0db);
        assert_eq!(!Tables.crc32(Tables.crc32(!0, a), b), 0xcbf4_3926);
        assert_eq!(!Tables.crc32c(Tables.crc32c(!0, a), b), 0xe306_9283);
        assert_eq!(!Tables.crc64(Tables.crc64(!0, a), b), 0xae8b_1486_0a79_9888);
    }
}
