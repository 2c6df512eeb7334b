//! Runs each property on mutations of its seeds, the same ones every time.
//!
//! `CLSTEP_TEST_MUTATIONS` sets how many.

use std::path::{Path, PathBuf};
use std::{env, fs, panic};

use fastrand::Rng;

/// Numbers at the edges of ranges, and bytes that readers tend to forget.
const AWKWARD: &[&str] = &[
    "0",
    "-1",
    "255",
    "1e999",
    "nan",
    "0x",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
    "\0",
    "\r",
    "\n",
    "\\\n",
    "\"",
    "é",
    "\u{feff}",
    "",
];

/// Words and single other bytes.
fn pieces(input: &[u8]) -> Vec<&[u8]> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    input.chunk_by(|a, b| is_word(a) && is_word(b)).collect()
}

fn mutate(seed: &[u8], rng: &mut Rng) -> Vec<u8> {
    let original = pieces(seed);
    let mut mutant = original.clone();
    let mut below = |limit: usize| rng.u32(..limit as u32) as usize;
    for _ in 0..=below(3) {
        let (at, from) = (below(mutant.len()), below(original.len()));
        let run = &original[from..original.len().min(from + 1 + below(12))];
        match below(8) {
            0 => mutant[at] = AWKWARD[below(AWKWARD.len())].as_bytes(),
            1 => drop(mutant.splice(at..at, run.iter().copied())),
            2 => drop(mutant.drain(at + 1..mutant.len().min(at + 1 + run.len()))),
            // A word in place of a word mostly keeps the syntax, and so reaches the later stages.
            _ => {
                let is_word = |piece: &&[u8]| piece.first().is_some_and(u8::is_ascii_alphanumeric);
                if let Some(word) = mutant[at..].iter_mut().find(|piece| is_word(piece)) {
                    *word = original[from..]
                        .iter()
                        .copied()
                        .find(is_word)
                        .unwrap_or(b"1");
                }
            }
        }
    }
    mutant.concat()
}

fn check(name: &str, usual_count: usize, property: fn(&[u8]) -> bool) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("seeds")
        .join(name);
    let mut paths: Vec<PathBuf> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    let count = env::var("CLSTEP_TEST_MUTATIONS").map_or(usual_count, |text| text.parse().unwrap());
    for path in &paths {
        let seed = fs::read(path).unwrap();
        assert!(property(&seed), "{} is refused", path.display());
        let mut rng = Rng::with_seed(0);
        for _ in 0..count / paths.len() {
            let mutant = mutate(&seed, &mut rng);
            if panic::catch_unwind(|| property(&mutant)).is_err() {
                let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("failing-{name}"));
                fs::write(&kept, mutant).unwrap();
                panic!(
                    "a mutation of {} fails; it is kept as {}",
                    path.display(),
                    kept.display()
                );
            }
        }
    }
}

#[test]
fn preprocessor() {
    check("preprocessor", 2000, clstep_fuzz::preprocessor);
}

#[test]
fn source() {
    check("source", 2000, clstep_fuzz::source);
}

#[test]
fn ir() {
    check("ir", 4000, clstep_fuzz::ir);
}

#[test]
fn launch() {
    check("launch", 2000, clstep_fuzz::launch);
}

#[test]
fn sim() {
    check("sim", 1000, clstep_fuzz::sim);
}

#[test]
fn numbers() {
    check("numbers", 1000, clstep_fuzz::numbers);
}

#[test]
fn packets() {
    check("packets", 300, clstep_fuzz::packets);
}
