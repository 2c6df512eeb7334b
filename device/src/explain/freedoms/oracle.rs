//! The device's own results for built-ins, put into the emulator.
//!
//! A rewritten kernel looks each call up in a table, and notes the operands that it misses. The
//! device then computes those, and the kernel runs again, until it misses nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clstep_builtins::precision::ulp_bound;
use clstep_ir::{Builder, Cast, Compare, Native, Op, Scalar, Ty, Value};
use clstep_launch::number::{from_float, to_float};
use clstep_launch::{Snapshot, Source, mix};
use clstep_runtime::Program;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use crate::compare::case::Case;
use crate::driver::{Built, Placement};

/// What a built-in with no bound of its own, such as `native_sin`, is held to.
const UNBOUNDED_ULP: f64 = 8192.0;
/// Bounds the memory that one table takes.
const MAX_ANSWERS: usize = 24 << 20;
const SHARDS: usize = 32;
/// A NaN that no answer is allowed to be.
const NO_ANSWER: u64 = u64::MAX;

/// One way of calling a built-in. A compiler treats constants and vectors in ways of their own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Question {
    pub name: String,
    pub scalar: Scalar,
    pub arity: usize,
    pub lanes: u8,
    pub constants: [Option<u64>; 2],
}

impl Question {
    pub const DIVISION: &str = "division";

    /// The greatest error in ulp that the specification allows under these build options.
    pub fn bound(&self, options: &clstep_compiler::Options) -> f64 {
        let is_basic = self.name == Question::DIVISION || self.name == "sqrt";
        match self.scalar {
            Scalar::Float if options.unsafe_math_optimizations => UNBOUNDED_ULP,
            Scalar::Float if is_basic && options.correctly_rounded_divide_sqrt => 0.5,
            Scalar::Float if self.name == Question::DIVISION => 2.5,
            _ if self.name == Question::DIVISION => 0.5,
            scalar => ulp_bound(&self.name, scalar).unwrap_or(UNBOUNDED_ULP),
        }
    }

    /// A kernel that answers it for each pair of operands. The reference works in doubles.
    fn kernel(&self, is_reference: bool) -> String {
        let width = if self.lanes == 1 || is_reference {
            String::new()
        } else {
            self.lanes.to_string()
        };
        let ty = self.scalar.name();
        let unsigned =
            |scalar: Scalar| ["ushort", "uint", "ulong"][scalar.size().ilog2() as usize - 1];
        let operands = (0..self.arity).map(|at| {
            let bits = self.constants[at].map_or(format!("operands[2 * i + {at}]"), |bits| {
                format!("{bits}UL")
            });
            match (at, self.name.as_str()) {
                (1, "ldexp" | "pown" | "rootn") => format!("(int{width})((int){bits})"),
                _ if is_reference => format!("(double)as_{ty}(({}){bits})", unsigned(self.scalar)),
                _ => format!("({ty}{width})(as_{ty}(({}){bits}))", unsigned(self.scalar)),
            }
        });
        let operands: Vec<String> = operands.collect();
        let full = self
            .name
            .strip_prefix("native_")
            .or(self.name.strip_prefix("half_"));
        let call = match full.filter(|_| is_reference).unwrap_or(&self.name) {
            Question::DIVISION | "divide" => operands.join(" / "),
            "recip" => format!("1.0 / {}", operands[0]),
            name => format!("{name}({})", operands.join(", ")),
        };
        let result = if is_reference {
            Scalar::Double
        } else {
            self.scalar
        };
        let extension = match self.scalar {
            Scalar::Float => "",
            Scalar::Half => "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n",
            _ => "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
        };
        format!(
            "{extension}kernel void answer(global const ulong *operands, global ulong *results) {{\n    \
             size_t i = get_global_id(0);\n    results[i] = as_{}(({call}){});\n}}\n",
            unsigned(result),
            if width.is_empty() { "" } else { ".s0" },
        )
    }
}

#[derive(Default)]
pub(super) struct Oracle {
    /// Never removed from, since compiled code holds their addresses.
    tables: Mutex<BTreeMap<Question, Arc<Table>>>,
}

#[derive(Default)]
struct Table {
    /// Many, so that the emulator's threads seldom wait for each other.
    shards: [Mutex<Shard>; SHARDS],
    built: Mutex<Option<Built>>,
}

#[derive(Default)]
struct Shard {
    answers: FxHashMap<[u64; 2], u64>,
    missed: Vec<[u64; 2]>,
}

impl Table {
    fn shard(&self, [first, second]: [u64; 2]) -> MutexGuard<'_, Shard> {
        self.shards[mix(first ^ second.rotate_left(32)) as usize % SHARDS].lock()
    }

    fn shards(&self) -> impl Iterator<Item = MutexGuard<'_, Shard>> {
        self.shards.iter().map(|shard| shard.lock())
    }
}

/// How precise the device was.
#[derive(Clone, Copy, Default)]
pub(super) struct Precision {
    pub worst_ulp: f64,
    /// The first operand that gave the worst.
    pub at: f64,
}

static LOOK_UP: Native = Native {
    name: "compare.look_up",
    call: look_up,
};

extern "C" fn look_up(first: u64, second: u64, table: u64) -> u64 {
    // SAFETY: `Oracle::emit` made this constant, and the program that holds it keeps the oracle.
    let table = unsafe { &*(table as *const Table) };
    let Shard { answers, missed } = &mut *table.shard([first, second]);
    if answers.len() >= MAX_ANSWERS / SHARDS {
        return NO_ANSWER;
    }
    *answers
        .entry([first, second])
        .or_insert_with_key(|operands| {
            missed.push(*operands);
            NO_ANSWER
        })
}

impl Oracle {
    /// The device's result for these operands where it is known, and else `own`.
    pub fn emit(
        &self,
        builder: &mut Builder,
        question: &Question,
        operands: &[Value],
        own: Value,
    ) -> Value {
        let table = builder.constant(Ty::I64, Arc::as_ptr(&self.table(question)) as u64);
        let second = operands
            .get(1)
            .copied()
            .unwrap_or_else(|| builder.constant(Ty::I64, 0));
        let answer = builder.value(Op::Native(&LOOK_UP), &[operands[0], second, table], Ty::I64);
        let (ty, none) = (builder.ty(own), builder.constant(Ty::I64, NO_ANSWER));
        let is_unknown = builder.compare(Compare::Eq, answer, none);
        let bits = builder.resize(answer, ty.as_int(), false);
        let theirs = if ty.is_float() {
            builder.cast(Cast::Bits, bits, ty)
        } else {
            bits
        };
        builder.select(is_unknown, own, theirs)
    }

    /// Has the device compute what the last run missed. False if it missed nothing.
    pub fn learn(&self, case: &Case) -> Result<bool> {
        let mut has_learnt = false;
        for (question, table) in self.tables.lock().iter() {
            let mut missed = Vec::new();
            for mut shard in table.shards() {
                ensure!(
                    shard.answers.len() < MAX_ANSWERS / SHARDS,
                    "too many distinct operands"
                );
                missed.append(&mut shard.missed);
            }
            if missed.is_empty() {
                continue;
            }
            let device = case.device.context("there is no device")?;
            let mut built = table.built.lock();
            if built.is_none() {
                let options = case.source.language_options();
                *built = Some(device.build(&Source {
                    options,
                    ..Source::new("answer.cl", question.kernel(false))
                })?);
            }
            let results = device.run(
                built.as_ref().expect("it was just built"),
                &launch(&missed),
                Placement::Plain,
            )?;
            for (operands, bits) in missed.into_iter().zip(words(&results[1])) {
                table
                    .shard(operands)
                    .answers
                    .insert(operands, bits.min(NO_ANSWER - 1));
            }
            has_learnt = true;
        }
        Ok(has_learnt)
    }

    /// Measures the device's answers against doubles, and withdraws those that err by more than
    /// `bound`, so that a further run shows whether they mattered. Gives the precision of those
    /// that stay and of all.
    pub fn audit(&self, case: &Case, question: &Question, bound: f64) -> Result<[Precision; 2]> {
        let table = self.table(question);
        let (mut operands, mut answers): (Vec<[u64; 2]>, Vec<u64>) = Default::default();
        for shard in table.shards() {
            let answered = shard
                .answers
                .iter()
                .filter(|(_, answer)| **answer != NO_ANSWER);
            answered.for_each(|(asked, answer)| {
                operands.push(*asked);
                answers.push(*answer);
            });
        }
        let mut precision = [Precision::default(); 2];
        if operands.is_empty() {
            return Ok(precision);
        }
        let compiled =
            Source::new("answer.cl", question.kernel(true)).compile(&Default::default(), &[])?;
        let reference = Case {
            snapshot: &launch(&operands),
            program: Program::new(compiled.module.clone())?,
            ..case.clone()
        };
        let exact = reference.run(&reference.trial())?.memories;
        // The reference for a double is itself rounded.
        let slack = if question.scalar == Scalar::Double {
            1.0
        } else {
            1e-6
        };
        for ((operands, answer), exact) in operands.into_iter().zip(answers).zip(words(&exact[1])) {
            let error = error_in_ulp(question.scalar, answer, f64::from_bits(exact));
            let is_within = error <= bound + slack;
            for worst in &mut precision[usize::from(!is_within)..] {
                if error > worst.worst_ulp {
                    *worst = Precision {
                        worst_ulp: error,
                        at: to_float(question.scalar, operands[0]),
                    };
                }
            }
            if !is_within {
                table.shard(operands).answers.insert(operands, NO_ANSWER);
            }
        }
        Ok(precision)
    }

    fn table(&self, question: &Question) -> Arc<Table> {
        self.tables
            .lock()
            .entry(question.clone())
            .or_default()
            .clone()
    }
}

/// Its size is one of few, since some drivers compile a kernel anew for each local size.
fn launch(operands: &[[u64; 2]]) -> Snapshot {
    const GROUP: usize = 32;
    let count = operands.len().next_multiple_of(GROUP);
    let mut bytes = Vec::with_capacity(16 * count);
    operands
        .as_flattened()
        .iter()
        .for_each(|operand| bytes.extend_from_slice(&operand.to_le_bytes()));
    bytes.resize(16 * count, 0);
    let mut snapshot = Snapshot::of_buffers("answer", count as u64, [bytes, vec![0; 8 * count]]);
    snapshot.range.local = Some(vec![GROUP as u64]);
    snapshot
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u64::from_le_bytes(*word))
}

fn error_in_ulp(scalar: Scalar, bits: u64, exact: f64) -> f64 {
    let (value, rounded) = (
        to_float(scalar, bits),
        to_float(scalar, from_float(scalar, exact)),
    );
    let (digits, least) = match scalar {
        Scalar::Half => (11, 1.0 / 16384.0),
        Scalar::Float => (24, f32::MIN_POSITIVE.into()),
        _ => (53, f64::MIN_POSITIVE),
    };
    let is_flushed = value == 0.0 && exact.abs() < least;
    if value == exact
        || value.is_nan() && exact.is_nan()
        || is_flushed
        || value.is_infinite() && value == rounded
    {
        return 0.0;
    }
    let binade = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits()).max(least);
    let error = (value - exact).abs() / binade * (1u64 << (digits - 1)) as f64;
    if error.is_nan() { f64::INFINITY } else { error }
}
