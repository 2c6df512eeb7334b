//! Puts the device's own results for math functions into the emulator.
//!
//! A rewritten kernel looks each call up in a table, and notes the operands that are missing. The
//! device then computes those, and the kernel runs again, until none is missing.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clstep_compiler::opencl_c::rewrite;
use clstep_ir::{Builder, Cast, Compare, Native, Op, Scalar, Ty, Value};
use clstep_launch::number::{from_float, to_float};
use clstep_launch::{Snapshot, Source, mix};
use clstep_runtime::Program;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::vulkan;
use crate::device::{DeviceProgram, MathCall, Placement};
use crate::experiment::Case;

/// Bounds the memory that one table takes.
const MAX_RESULTS: usize = 24 << 20;
/// A table keeps room for this many between launches, since to grow takes a small launch long.
const KEPT_ROOM: usize = 1 << 14;
const SHARDS: usize = 32;
/// Marks a missing result. It is a NaN, and a device's result with these bits is stored as another.
const UNKNOWN: u64 = u64::MAX;

type Operands = [u64; 2];

#[derive(Default)]
pub(super) struct DeviceMath {
    /// No table is ever removed, since compiled code holds their addresses.
    tables: Mutex<BTreeMap<MathCall, Arc<Table>>>,
}

#[derive(Default)]
struct Table {
    /// Many, so that the emulator's threads seldom wait for each other.
    shards: [Mutex<Shard>; SHARDS],
    /// The device's kernel for the call, and its name.
    kernel: Mutex<Option<(Box<dyn DeviceProgram>, &'static str)>>,
    /// The emulator's kernel that makes the call with doubles.
    reference: Mutex<Option<Arc<Program>>>,
}

#[derive(Default)]
struct Shard {
    results: FxHashMap<Operands, u64>,
    missing: Vec<Operands>,
}

impl Table {
    fn shard(&self, [first, second]: Operands) -> MutexGuard<'_, Shard> {
        self.shards[mix(first ^ second.rotate_left(32)) as usize % SHARDS].lock()
    }

    fn shards(&self) -> impl Iterator<Item = MutexGuard<'_, Shard>> {
        self.shards.iter().map(|shard| shard.lock())
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct WorstError {
    pub ulp: f64,
    /// Those of the call that erred most, and the ulp that it was allowed.
    pub operands: [f64; 2],
    pub bound: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Errors {
    /// Of the results that are within their bounds, and of any others.
    pub kept: WorstError,
    pub dropped: Option<WorstError>,
}

static LOOK_UP: Native = Native::new("compare.look_up", look_up);

extern "C" fn look_up(first: u64, second: u64, table: u64) -> u64 {
    // SAFETY: `DeviceMath::emit` made this constant, and the program that holds it keeps the table.
    let table = unsafe { &*(table as *const Table) };
    let Shard { results, missing } = &mut *table.shard([first, second]);
    if results.len() >= MAX_RESULTS / SHARDS {
        return UNKNOWN;
    }
    *results.entry([first, second]).or_insert_with(|| {
        missing.push([first, second]);
        UNKNOWN
    })
}

impl DeviceMath {
    /// The device's result for these operands where it is known, and else `own`.
    pub fn emit(
        &self,
        builder: &mut Builder,
        call: &MathCall,
        args: &[Value],
        own: Value,
    ) -> Value {
        let table = builder.constant(Ty::I64, Arc::as_ptr(&self.table(call)) as u64);
        let second = match args {
            &[_, second] => second,
            _ => builder.constant(Ty::I64, 0),
        };
        let found = builder.value(Op::Native(&LOOK_UP), &[args[0], second, table], Ty::I64);
        let (ty, unknown) = (builder.ty(own), builder.constant(Ty::I64, UNKNOWN));
        let is_unknown = builder.compare(Compare::Eq, found, unknown);
        let mut theirs = builder.resize(found, ty.as_int(), false);
        if ty.is_float() {
            theirs = builder.cast(Cast::Bits, theirs, ty);
        }
        builder.select(is_unknown, own, theirs)
    }

    /// Has the device compute the results that the last run missed. False if it missed none.
    pub fn ask_device(&self, case: &Case) -> Result<bool> {
        let mut has_asked = false;
        for (call, table) in self.tables.lock().iter() {
            let mut missing = Vec::new();
            for mut shard in table.shards() {
                let has_room = shard.results.len() < MAX_RESULTS / SHARDS;
                ensure!(has_room, "too many distinct operands");
                missing.append(&mut shard.missing);
            }
            if missing.is_empty() {
                continue;
            }
            let device = case.device.context("there is no device")?;
            let mut kernel = table.kernel.lock();
            let (program, name) = match &mut *kernel {
                Some(kernel) => kernel,
                none => none.insert(device.build_math(call, case.source)?),
            };
            let memories = program.run(&launch(name, &missing), Placement::Plain)?;
            for (operands, bits) in missing.into_iter().zip(words(&memories[1])) {
                table
                    .shard(operands)
                    .results
                    .insert(operands, bits.min(UNKNOWN - 1));
            }
            has_asked = true;
        }
        Ok(has_asked)
    }

    /// Measures the device's results against doubles. It forgets those that err by more than
    /// `bound`, or than Vulkan allows in a shader, so that a further run shows whether they mattered.
    pub fn drop_inaccurate(&self, case: &Case, call: &MathCall, bound: f64) -> Result<Errors> {
        let table = self.table(call);
        let mut known: (Vec<Operands>, Vec<u64>) = Default::default();
        for shard in table.shards() {
            let results = shard
                .results
                .iter()
                .map(|(&operands, &bits)| (operands, bits));
            known.extend(results.filter(|&(_, bits)| bits != UNKNOWN));
        }
        let ((operands, results), mut errors) = (known, Errors::default());
        errors.kept.bound = bound;
        if operands.is_empty() {
            return Ok(errors);
        }
        let reference = match &mut *table.reference.lock() {
            Some(program) => program.clone(),
            none => none.insert(reference_program(call)?).clone(),
        };
        let exact = case.run_helper(reference, &launch(rewrite::MATH_KERNEL, &operands))?;
        let is_bounded_by_vulkan = case.is_shader() && vulkan::FUNCTIONS.contains(&&*call.name);
        // The reference for a double is itself rounded.
        let margin = if call.scalar == Scalar::Double {
            1.0
        } else {
            1e-6
        };
        for ((operands, bits), exact) in operands.into_iter().zip(results).zip(words(&exact[1])) {
            let (exact, numbers) = (
                f64::from_bits(exact),
                operands.map(|it| to_float(call.scalar, it)),
            );
            let error = WorstError {
                ulp: error_in_ulp(call.scalar, bits, exact),
                operands: numbers,
                bound: match is_bounded_by_vulkan {
                    true => {
                        vulkan::allowed_error(&call.name, call.scalar, numbers)
                            / ulp(call.scalar, exact)
                    }
                    false => bound,
                },
            };
            if error.ulp > error.bound + margin {
                table.shard(operands).results.insert(operands, UNKNOWN);
                errors.dropped = errors
                    .dropped
                    .filter(|it| it.ulp >= error.ulp)
                    .or(Some(error));
            } else if error.ulp > errors.kept.ulp {
                errors.kept = error;
            }
        }
        Ok(errors)
    }

    /// Frees the results of a launch. The kernels that compute them stay.
    pub fn forget_results(&self) {
        for table in self.tables.lock().values() {
            for mut shard in table.shards() {
                shard.missing = Vec::new();
                shard.results.clear();
                shard.results.shrink_to(KEPT_ROOM / SHARDS);
            }
        }
    }

    fn table(&self, call: &MathCall) -> Arc<Table> {
        self.tables.lock().entry(call.clone()).or_default().clone()
    }
}

fn reference_program(call: &MathCall) -> Result<Arc<Program>> {
    let text = rewrite::reference_math_kernel(&call.name, call.scalar, &call.operands);
    let compiled = Source::new("answer.cl", text).compile(&Default::default(), &[])?;
    Ok(Program::new(compiled.module)?)
}

/// A launch of a math kernel. Its local size is fixed, since some drivers compile anew for each.
fn launch(kernel: &str, operands: &[Operands]) -> Snapshot {
    const GROUP: usize = 32;
    let count = operands.len().next_multiple_of(GROUP);
    let mut bytes = Vec::with_capacity(16 * count);
    for operand in operands.as_flattened() {
        bytes.extend_from_slice(&operand.to_le_bytes());
    }
    bytes.resize(16 * count, 0);
    let mut snapshot = Snapshot::of_buffers(kernel, count as u64, [bytes, vec![0; 8 * count]]);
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

/// How far a result is from the exact one. Flushing a denormal and overflowing rightly are no
/// errors.
fn error_in_ulp(scalar: Scalar, bits: u64, exact: f64) -> f64 {
    let (value, rounded) = (
        to_float(scalar, bits),
        to_float(scalar, from_float(scalar, exact)),
    );
    let is_flushed = value == 0.0 && exact.abs() < precision(scalar).1;
    if value == exact
        || value.is_nan() && exact.is_nan()
        || is_flushed
        || value.is_infinite() && value == rounded
    {
        return 0.0;
    }
    let error = (value - exact).abs() / ulp(scalar, exact);
    if error.is_nan() { f64::INFINITY } else { error }
}

/// The significant bits of a float, and its least normal number.
fn precision(scalar: Scalar) -> (u32, f64) {
    match scalar {
        Scalar::Half => (11, 1.0 / 16384.0),
        Scalar::Float => (24, f32::MIN_POSITIVE.into()),
        _ => (53, f64::MIN_POSITIVE),
    }
}

/// The size of an ulp, which the power of two below a number sets.
pub(super) fn ulp(scalar: Scalar, number: f64) -> f64 {
    let (digits, least) = precision(scalar);
    let binade = f64::from_bits(number.to_bits() & f64::INFINITY.to_bits());
    binade.max(least) / (1u64 << (digits - 1)) as f64
}
