//! Integers as linear functions of a work-item's ids.

use clstep_ir::Ty;

/// The three local ids, and from `GROUP` on the three group ids.
pub const IDS: usize = 6;
pub const GROUP: usize = 3;

/// An integer that equals a value, modulo the range of the value's type.
#[derive(Clone, Copy, Default)]
pub struct Linear {
    pub constant: i128,
    pub factors: [i128; IDS],
    /// The least and the greatest over the launch, once it is `bounded`.
    pub range: (i128, i128),
}

impl Linear {
    pub fn number(constant: i128) -> Linear {
        Linear {
            constant,
            ..Linear::default()
        }
    }

    pub fn id(index: usize) -> Linear {
        Linear {
            factors: std::array::from_fn(|each| (each == index).into()),
            ..Linear::default()
        }
    }

    pub fn fixed(self) -> Option<i128> {
        (self.factors == [0; IDS]).then_some(self.constant)
    }

    pub fn times(self, factor: i128) -> Option<Linear> {
        Linear::default().plus(self, factor)
    }

    pub fn plus(mut self, other: Linear, factor: i128) -> Option<Linear> {
        let terms = self.factors.iter_mut().zip(other.factors);
        for (term, more) in terms.chain([(&mut self.constant, other.constant)]) {
            *term = term.checked_add(more.checked_mul(factor)?)?;
        }
        Some(self)
    }

    /// Works out its range from the last value of each id. `None` if an `I64` could wrap.
    pub fn bounded(mut self, ty: Ty, last: &[i128; IDS]) -> Option<Linear> {
        self.range = (self.constant, self.constant);
        for (factor, &last) in self.factors.iter_mut().zip(last) {
            *factor *= i128::from(last > 0);
            let reach = factor.checked_mul(last)?;
            self.range = (
                self.range.0.checked_add(reach.min(0))?,
                self.range.1.checked_add(reach.max(0))?,
            );
        }
        let fits = [self.range.0, self.range.1]
            .into_iter()
            .all(|end| i64::try_from(end).is_ok());
        (fits && (ty.is_int() || self.fixed().is_some())).then_some(self)
    }
}
