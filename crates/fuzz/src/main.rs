//! Runs the target named by `FUZZ_TARGET` under libFuzzer, after writing its seeds to `FUZZ_CORPUS`.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use fahao_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(
    init: {
        let corpus = PathBuf::from(env::var_os("FUZZ_CORPUS").expect("FUZZ_CORPUS names a folder"));
        for (index, seed) in (TARGET.seeds)().into_iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed).expect("the corpus is writable");
        }
    },
    |input: &[u8]| (TARGET.run)(input)
);
