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

/// Changes a SPIR-V module's instructions, and mostly leaves them whole.
fn mutate_module(seed: &[u8], rng: &mut Rng) -> Vec<u8> {
    const EDGES: [u32; 8] = [0, 1, 2, 3, 24, 64, 1 << 31, u32::MAX];
    let words: Vec<u32> = seed
        .as_chunks()
        .0
        .iter()
        .map(|&it| u32::from_le_bytes(it))
        .collect();
    let (header, mut rest) = words.split_at(5);
    let mut insts = Vec::new();
    while let Some(&first) = rest.first() {
        insts.push(rest.split_off(..first as usize >> 16).unwrap().to_vec());
    }
    let mut below = |limit: usize| rng.u32(..limit as u32) as usize;
    for _ in 0..=below(2) {
        let (at, other) = (below(insts.len()), insts[below(insts.len())].clone());
        let (inst, word) = (&mut insts[at], other[below(other.len())]);
        let operand = below(inst.len()).max(1).min(inst.len() - 1);
        match below(12) {
            0 => inst[operand] = EDGES[below(EDGES.len())],
            1..=3 => inst[0] = inst[0] & !0xffff | other[0] & 0xffff,
            4 => inst[0] = inst[0] & !0xffff | below(404) as u32,
            5 if operand > 0 => {
                inst.truncate(operand);
                inst[0] = inst[0] & 0xffff | (operand as u32) << 16;
            }
            6 => drop(insts.remove(at)),
            7 | 8 => inst[operand] = inst[operand].wrapping_add(below(5) as u32).wrapping_sub(2),
            _ => inst[operand] = word,
        }
    }
    let words = header.iter().chain(insts.iter().flatten());
    words.flat_map(|word| word.to_le_bytes()).collect()
}

fn check(name: &str, usual_count: usize, property: fn(&[u8]) -> bool) {
    let mutate = if name == "spirv" {
        mutate_module
    } else {
        mutate
    };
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
fn spirv() {
    check("spirv", 1000, clstep_fuzz::spirv);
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
