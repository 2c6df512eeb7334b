//! How two versions of a buffer differ.

use clstep_builtins::text;
use clstep_ir::Scalar;

use crate::flags::Tolerance;
use crate::number::{to_float, ulp_distance};
use crate::{Contents, Layout};

/// A number whose bits differ.
#[derive(Clone, Copy, Debug)]
pub struct Mismatch {
    pub index: usize,
    /// Its place in the element's layout.
    pub slot: usize,
    pub scalar: Scalar,
    pub ours: u64,
    pub theirs: u64,
}

impl Mismatch {
    /// `None` for integers, and where only one side is a NaN.
    pub fn ulp(&self) -> Option<u64> {
        ulp_distance(self.scalar, self.ours, self.theirs).filter(|_| self.scalar.is_float())
    }

    /// Both values. JSON has no number for an infinity or a NaN, so those are strings.
    pub fn to_json(&self) -> [serde_json::Value; 2] {
        [self.ours, self.theirs].map(|bits| {
            let text = text::scalar(self.scalar, bits);
            serde_json::from_str(&text).unwrap_or(text.into())
        })
    }

    /// A line such as `out[7]: emulator 1.5, device 1.25 (2097152 ulp)`.
    pub fn describe(&self, contents: &Contents, [ours, theirs]: [&str; 2]) -> String {
        let value = |bits| text::scalar(self.scalar, bits);
        let distance = match self.ulp() {
            Some(0) => format!(" (bits {:#x} and {:#x})", self.ours, self.theirs),
            Some(ulp) => format!(" ({ulp} ulp)"),
            None => String::new(),
        };
        let place = contents.place(self.index, self.slot);
        format!(
            "{place}: {ours} {}, {theirs} {}{distance}",
            value(self.ours),
            value(self.theirs)
        )
    }
}

/// The numbers that differ, in order. Padding is ignored.
pub fn mismatches<'a>(
    layout: &'a Layout,
    ours: &'a [u8],
    theirs: &'a [u8],
) -> impl Iterator<Item = Mismatch> + 'a {
    const ELEMENTS_AT_ONCE: usize = 256;
    let differing = move |size: usize, ours: &'a [u8], theirs: &'a [u8]| {
        ours.chunks(size)
            .zip(theirs.chunks(size))
            .enumerate()
            .filter(|(_, (a, b))| a != b)
    };
    differing(layout.size * ELEMENTS_AT_ONCE, ours, theirs)
        .flat_map(move |(run, (a, b))| {
            differing(layout.size, a, b).map(move |(at, pair)| (run * ELEMENTS_AT_ONCE + at, pair))
        })
        .filter(|(_, (element, _))| element.len() == layout.size)
        .flat_map(move |(index, (a, b))| {
            layout
                .slots
                .iter()
                .enumerate()
                .map(move |(slot, place)| Mismatch {
                    index,
                    slot,
                    scalar: place.scalar,
                    ours: place.read(a),
                    theirs: place.read(b),
                })
        })
        .filter(|mismatch| mismatch.ours != mismatch.theirs)
}

/// A summary of some mismatches.
#[derive(Clone, Debug, Default)]
pub struct Difference {
    /// How many elements hold one.
    pub elements: u64,
    pub max_ulp: Option<u64>,
    pub first: Vec<Mismatch>,
}

impl FromIterator<Mismatch> for Difference {
    fn from_iter<I: IntoIterator<Item = Mismatch>>(mismatches: I) -> Difference {
        const SHOWN: usize = 5;
        let (mut difference, mut last) = (Difference::default(), None);
        for mismatch in mismatches {
            difference.elements += u64::from(last.replace(mismatch.index) != Some(mismatch.index));
            difference.max_ulp = difference.max_ulp.max(mismatch.ulp());
            if difference.first.len() < SHOWN {
                difference.first.push(mismatch);
            }
        }
        difference
    }
}

impl Tolerance {
    const DEFAULT_ULP: u64 = 4;

    pub fn accepts(&self, mismatch: &Mismatch) -> bool {
        let Some(distance) = mismatch.ulp().filter(|_| !self.exact) else {
            return false;
        };
        let [ours, theirs] = [mismatch.ours, mismatch.theirs].map(|b| to_float(mismatch.scalar, b));
        let has_no_bound = self.rel.is_none() && self.abs.is_none();
        let ulp = self
            .ulp
            .unwrap_or(if has_no_bound { Self::DEFAULT_ULP } else { 0 });
        let allowed = self
            .abs
            .unwrap_or(0.0)
            .max(self.rel.unwrap_or(0.0) * ours.abs().max(theirs.abs()));
        let are_finite = ours.is_finite() && theirs.is_finite();
        distance == 0 || are_finite && (distance <= ulp || (ours - theirs).abs() <= allowed)
    }
}
