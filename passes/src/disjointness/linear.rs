//! Integers as linear functions of a work-item's ids.

use clstep_ir::{Ty, eval};

/// The three local ids, and from `GROUP` on the three group ids.
pub const IDS: usize = 6;
pub const GROUP: usize = 3;
/// Exact values stay below this, so that sums of a few do not wrap.
const MAX_EXACT: i128 = 1 << 60;

/// The work-items whose ids each take evenly spaced values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ids {
    pub first: [i64; IDS],
    pub step: [i64; IDS],
    /// How many steps each takes from its first.
    pub extent: [i64; IDS],
}

/// Parts work-items by the steps that one of their ids has taken.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub id: usize,
    pub by: Parting,
}

#[derive(Clone, Copy, Debug)]
pub enum Parting {
    /// Those with fewer than this, and the rest.
    At(i64),
    /// One part for each remainder.
    Modulo(i64),
}

/// Why a value is no linear function of some ids.
#[derive(Clone, Copy, Debug)]
pub enum Doubt {
    /// It may be one for each part.
    Cut(Cut),
    Unknown,
}

/// An integer that equals a value, modulo the range of the value's type. Its variables count the
/// steps of some [`Ids`], and one that has no extent has no factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    pub constant: i64,
    pub factors: [i64; IDS],
}

impl Cut {
    pub fn part_count(self) -> i64 {
        match self.by {
            Parting::At(_) => 2,
            Parting::Modulo(count) => count,
        }
    }
}

impl Ids {
    pub fn parts(self, cut: Cut) -> impl DoubleEndedIterator<Item = Ids> {
        let (Cut { id, by }, extent, count) = (cut, self.extent[cut.id], cut.part_count());
        (0..count).map(move |index| {
            let (skipped, every, extent) = match by {
                Parting::At(at) if index == 0 => (0, 1, at - 1),
                Parting::At(at) => (at, 1, extent - at),
                Parting::Modulo(_) => (index, count, (extent - index) / count),
            };
            let mut part = self;
            part.first[id] += skipped * self.step[id];
            part.step[id] *= every;
            part.extent[id] = extent;
            part
        })
    }

    pub fn count(&self, ids: std::ops::Range<usize>) -> i64 {
        self.extent[ids].iter().map(|extent| extent + 1).product()
    }

    pub fn id(&self, id: usize) -> Linear {
        let mut value = Linear::number(self.first[id]);
        value.factors[id] = self.step[id] * i64::from(self.extent[id] > 0);
        value
    }

    pub fn halve(&self, id: usize) -> Cut {
        let by = Parting::At((self.extent[id] + 1) / 2);
        Cut { id, by }
    }
}

impl Linear {
    pub fn number(constant: i64) -> Linear {
        Linear {
            constant,
            factors: [0; IDS],
        }
    }

    pub fn fixed(&self) -> Option<i64> {
        (self.factors.iter().fold(0, |any, factor| any | factor) == 0).then_some(self.constant)
    }

    pub fn times(self, factor: i64) -> Linear {
        Linear::default().plus(self, factor)
    }

    pub fn plus(mut self, other: Linear, factor: i64) -> Linear {
        let terms = self.factors.iter_mut().zip(other.factors);
        for (term, more) in terms.chain([(&mut self.constant, other.constant)]) {
            *term = term.wrapping_add(more.wrapping_mul(factor));
        }
        self
    }

    pub fn add(self, more: i64) -> Linear {
        self.plus(Linear::number(more), 1)
    }

    /// Makes it the same value for a `part` of the `whole`, which was cut along `id`.
    pub fn narrow(&mut self, id: usize, whole: &Ids, part: &Ids) {
        let (skipped, every) = (
            part.first[id] - whole.first[id],
            part.step[id] / whole.step[id],
        );
        *self = self.add(self.factors[id].wrapping_mul(skipped / whole.step[id]));
        self.factors[id] = self.factors[id].wrapping_mul(every * i64::from(part.extent[id] > 0));
    }

    /// The least and the greatest.
    pub fn range(&self, ids: &Ids) -> (i128, i128) {
        let terms = self.factors.iter().zip(ids.extent);
        let reaches = terms.map(|(&factor, extent)| i128::from(factor) * i128::from(extent));
        let constant = self.constant.into();
        reaches.fold((constant, constant), |(least, greatest), reach| {
            (least + reach.min(0), greatest + reach.max(0))
        })
    }

    /// The value itself, read as a signed number of a type.
    pub fn exact(self, ty: Ty, ids: &Ids) -> Result<Linear, Doubt> {
        let signed = |term: i64| eval::signed(ty, term as u64);
        let value = Linear {
            constant: signed(self.constant),
            factors: self.factors.map(signed),
        };
        let ((least, greatest), half) = (value.range(ids), i128::from(ty.mask() / 2));
        if least < -MAX_EXACT || greatest > MAX_EXACT || greatest - least > half {
            Err(Doubt::Unknown)
        } else if least < !half {
            Err(Doubt::Cut(value.add(half as i64 + 1).cut_at_zero(ids)))
        } else if greatest > half {
            Err(Doubt::Cut(value.add(!half as i64).cut_at_zero(ids)))
        } else {
            Ok(value)
        }
    }

    /// Of an exact value.
    pub fn is_negative(self, ids: &Ids) -> Result<bool, Doubt> {
        match self.range(ids) {
            (0.., _) => Ok(false),
            (_, ..0) => Ok(true),
            _ => Err(Doubt::Cut(self.cut_at_zero(ids))),
        }
    }

    /// For an exact value that is negative for only some: a cut that settles its sign on one side, if
    /// there is such a cut along the id that weighs most.
    pub fn cut_at_zero(self, ids: &Ids) -> Cut {
        let id = (0..IDS).max_by_key(|&id| self.factors[id].abs());
        let id = id.expect("there are ids");
        let mut rest = match self.factors[id] < 0 {
            true => self.times(-1).add(-1),
            false => self,
        };
        let factor = i128::from(std::mem::take(&mut rest.factors[id]));
        let (least, greatest) = rest.range(ids);
        let mut crossings = [greatest, least]
            .map(|it| -it.div_euclid(factor))
            .into_iter();
        let inside = crossings.find(|at| (1..=ids.extent[id].into()).contains(at));
        inside.map_or(ids.halve(id), |at| Cut {
            id,
            by: Parting::At(at as i64),
        })
    }
}
