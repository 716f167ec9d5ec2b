// SPDX-License-Identifier: GPL-2.0

//! Reproducible randomness.

/// A SplitMix64 generator.
#[derive(Clone)]
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    }

    pub(crate) fn below(&mut self, limit: u32) -> u32 {
        (self.next() % u64::from(limit)) as u32
    }

    pub(crate) fn percent(&mut self, chance: u32) -> bool {
        self.below(100) < chance
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    pub(crate) fn bytes(&mut self, len: u32) -> Vec<u8> {
        let mut bytes = vec![0; len as usize];
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.next().to_le_bytes()[..chunk.len()]);
        }
        bytes
    }
}

/// Runs `test` for each seed, and names the one that fails.
pub(crate) fn for_each_seed(default_count: u64, mut test: impl FnMut(Random)) {
    struct Culprit(u64);

    impl Drop for Culprit {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("repeat with ROCE_FIRST_SEED={}", self.0);
            }
        }
    }

    let number = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse().expect(name))
    };
    let first = number("ROCE_FIRST_SEED").unwrap_or(0);
    for seed in first..first + number("ROCE_SEEDS").unwrap_or(default_count) {
        let _culprit = Culprit(seed);
        test(Random(seed));
    }
}
