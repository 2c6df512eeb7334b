//! The arithmetic of work-group and sub-group functions, on values and on their shadows.

use std::ops::Range;

use clstep_ir::{Combine, Pattern, Ty, eval};
use clstep_passes::{Unit, combining};

const UNDEFINED: u64 = u64::from_ne_bytes([Unit::UNDEFINED_MARK; 8]);

/// What the work-items bring to a collective, in the order of their ids. There is at least one.
#[derive(Clone, Debug, Default)]
pub struct Members {
    pub ids: Vec<u32>,
    pub values: Vec<u64>,
    /// These two are empty if the collective has none.
    pub arguments: Vec<u64>,
    pub shadows: Vec<u64>,
    spare: Vec<u64>,
}

impl Members {
    pub fn clear(&mut self) {
        self.ids.clear();
        for list in [&mut self.values, &mut self.arguments, &mut self.shadows] {
            list.clear();
        }
    }

    pub fn sort(&mut self) {
        let mut order: Vec<usize> = (0..self.ids.len()).collect();
        order.sort_unstable_by_key(|&at| self.ids[at]);
        self.ids.sort_unstable();
        for list in [&mut self.values, &mut self.arguments, &mut self.shadows] {
            *list = order
                .iter()
                .filter_map(|&at| list.get(at).copied())
                .collect();
        }
    }

    /// The place of the member with this id.
    pub fn find(&self, id: u64) -> Option<usize> {
        find(&self.ids, id)
    }

    /// Replaces each member's value and shadow by its result's.
    pub fn exchange(&mut self, pattern: Pattern, combine: Combine, ty: Ty) {
        match pattern {
            Pattern::Broadcast | Pattern::Shuffle => self.shuffle(),
            Pattern::Ballot => self.ballot(),
            Pattern::Uniform | Pattern::Block => {}
            Pattern::ClusteredReduce => {
                let (size, mut start) = (self.arguments[0].max(1), 0);
                while let Some(&id) = self.ids.get(start) {
                    let beyond = (u64::from(id) / size + 1).saturating_mul(size);
                    let end = self.ids.partition_point(|&id| u64::from(id) < beyond);
                    self.combine(start..end, pattern, combine, ty);
                    start = end;
                }
            }
            _ => self.combine(0..self.ids.len(), pattern, combine, ty),
        }
    }

    fn shuffle(&mut self) {
        let (ids, arguments) = (&self.ids, &self.arguments);
        for (list, missing) in [(&mut self.values, 0), (&mut self.shadows, UNDEFINED)] {
            if !list.is_empty() {
                let named = |&id: &u64| find(ids, id).map_or(missing, |at| list[at]);
                self.spare.clear();
                self.spare.extend(arguments.iter().map(named));
                std::mem::swap(list, &mut self.spare);
            }
        }
    }

    fn ballot(&mut self) {
        let (mut ballot, mut marks) = (0, 0);
        for (at, (&id, &first)) in self.ids.iter().zip(&self.arguments).enumerate() {
            if let Some(bit @ ..64) = u64::from(id).checked_sub(first) {
                ballot |= u64::from(self.values[at] != 0) << bit;
                if let Some(shadow @ 1..) = self.shadows.get(at) {
                    let mark = shadow.to_le_bytes().into_iter().fold(0, u8::max);
                    marks = either(marks, u64::from(mark) << (bit & !7));
                }
            }
        }
        self.values.fill(ballot);
        self.shadows.fill(marks);
    }

    fn combine(&mut self, run: Range<usize>, pattern: Pattern, combine: Combine, ty: Ty) {
        if let Some(shadows) = self.shadows.get_mut(run.clone())
            && shadows.iter().any(|&shadow| shadow != 0)
        {
            accumulate(shadows, pattern, 0, either);
        }
        let (values, start) = (&mut self.values[run], combining::identity(combine, ty));
        let float = |bits: u64| f32::from_bits(bits as u32);
        // The usual cases get loops of their own.
        match (combine, ty) {
            (Combine::Add, Ty::F32) => accumulate(values, pattern, start, |a, b| {
                (float(a) + float(b)).to_bits().into()
            }),
            (Combine::Add, Ty::I32 | Ty::I64) => {
                let mask = ty.mask();
                accumulate(values, pattern, start, |a, b| a.wrapping_add(b) & mask)
            }
            (Combine::And, _) => accumulate(values, pattern, start, |a, b| a & b),
            (Combine::Or, _) => accumulate(values, pattern, start, |a, b| a | b),
            (Combine::UMin, _) => accumulate(values, pattern, start, u64::min),
            _ => accumulate(values, pattern, start, |a, b| apply(combine, ty, a, b)),
        }
    }
}

#[inline]
fn find(ids: &[u32], id: u64) -> Option<usize> {
    match ids.get(id as usize) {
        Some(&found) if u64::from(found) == id => Some(id as usize),
        _ => ids.binary_search_by_key(&id, |&id| id.into()).ok(),
    }
}

/// A reduction or a scan, from the first value to the last.
fn accumulate(values: &mut [u64], pattern: Pattern, identity: u64, step: impl Fn(u64, u64) -> u64) {
    let mut total = values[0];
    for value in &mut values[1..] {
        total = step(total, *value);
        *value = total;
    }
    match pattern {
        Pattern::ScanInclusive => {}
        Pattern::ScanExclusive => {
            values.copy_within(..values.len() - 1, 1);
            values[0] = identity;
        }
        _ => values.fill(total),
    }
}

/// The shadow of what depends on two values.
fn either(a: u64, b: u64) -> u64 {
    let (a, b) = (a.to_le_bytes(), b.to_le_bytes());
    u64::from_le_bytes(std::array::from_fn(|byte| a[byte].max(b[byte])))
}

fn apply(combine: Combine, ty: Ty, a: u64, b: u64) -> u64 {
    if let Some(op) = combining::operation(combine, ty) {
        return eval::binary(op, ty, a, b) & ty.mask();
    }
    let (x, y) = (eval::float(ty, a), eval::float(ty, b));
    let is_better = if combine == Combine::SMin {
        y < x
    } else {
        y > x
    };
    if is_better || x.is_nan() { b } else { a }
}
