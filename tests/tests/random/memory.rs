//! Accesses to the memory that work-items share, in patterns that have no race unless asked to.

use crate::generator::{Conduct, Generator, Place};
use crate::program::INPUT_LENGTH;
use crate::types::{Number, Type};

impl Generator {
    /// Reads the input at neighbouring, strided or arbitrary places.
    pub fn load(&mut self, ty: Number, depth: u32) -> String {
        let lanes = self.pick(&[1, 1, ty.lanes]);
        let offset = match self.wants_uniform || self.chance(25) {
            true => self.index(INPUT_LENGTH - lanes, depth),
            false => self.regular_offset(),
        };
        let value = match lanes {
            1 => format!("in[{offset}]"),
            _ => format!("vload{lanes}(0, in + ({offset}))"),
        };
        self.convert(value, Number::UINT.with_lanes(lanes), ty)
    }

    /// An offset that an optimiser can follow from one work-item or iteration to the next, or
    /// one that only looks so.
    fn regular_offset(&mut self) -> String {
        let across = self.pick(&[
            "id",
            "id",
            "(int)id",
            "(size_t)ids.w",
            "id * 2",
            "800 - id",
            "id / 2",
            "(id ^ 1)",
            "(uchar)(id + 250)",
            "first",
            "item",
        ]);
        let along = match self.object(|place| place.text.starts_with("step")) {
            Some(counter) => counter.text,
            None => self.pick(&["0", "1", "(n & 3)"]).to_owned(),
        };
        match self.rng.u32(..3) {
            _ if !self.commits_fault(25) => format!("{across} + {along} * {}", self.rng.u32(1..12)),
            0 => format!(
                "{across} + {along} + {}",
                INPUT_LENGTH - self.rng.u32(1..600)
            ),
            1 => format!("{across} + {along} * 600"),
            _ => format!("(long)({across}) - {along} - 1"),
        }
    }

    /// Prints, stores a vector, or updates a total in a way that any order leaves the same.
    pub fn talk_to_host(&mut self) {
        let value = self.expression(Number::UINT, 1);
        let line = match self.rng.u32(..9) {
            0 => format!("if (id % 128 == 3) printf(\"%u: %x\\n\", id, {value});"),
            1 | 2 => format!("if (id % 256 < 19) printf(\"%u, %u\\n\", id, {value});"),
            3 => format!("atomic_add(&totals[id % 2], {value});"),
            4 => format!("atomic_max(&totals[2], {value});"),
            5 => format!("sum += atomic_xchg(&own[id], (int)({value}));"),
            6 => {
                // An uninitialised value would be counted at each try, and the order decides those.
                let is_faulty = self.conduct == Conduct::Faulty;
                format!(
                    "{{ uint more = {}, seen = 0, old; do old = seen; \
                     while ((seen = atomic_cmpxchg(&totals[id % 2], old, old + more)) != old); }}",
                    if is_faulty { "id" } else { &value }
                )
            }
            _ => format!("vstore2(as_int2((uint2)({value}, id)), id, own + ALL_ITEMS);"),
        };
        self.line(line);
    }

    /// Reads what another work-item of the group has written, between two barriers.
    pub fn exchange(&mut self) {
        let other = match self.rng.u32(..3) {
            _ if self.commits_fault(20) => "item + 1".to_owned(),
            0 => "size - 1 - item".to_owned(),
            1 => "(item + 1) % size".to_owned(),
            _ => format!("{} % size", self.expression(Number::UINT, 1)),
        };
        let is_local = self.conduct == Conduct::Faulty || self.chance(75);
        let (fence, ty) = if is_local {
            ("LOCAL", self.tile)
        } else {
            ("GLOBAL", Number::UINT)
        };
        let barrier = match self.chance(70) {
            true => format!("barrier(CLK_{fence}_MEM_FENCE);"),
            false => "synchronize();".to_owned(),
        };
        let value = self.expression(ty, 2);
        let (own, others) = match is_local {
            true => ("tile[item]", format!("tile[{other}]")),
            false => ("shared[first + item]", format!("shared[first + {other}]")),
        };
        if self.conduct == Conduct::Racy && self.chance(60) {
            self.line(&barrier);
            self.line(format!("{own} = ({ty})(id + 1);"));
            self.observe(Place::variable(others, Type::Number(ty)));
            return self.line(&barrier);
        }
        self.line(format!("{own} = {value};"));
        self.line(&barrier);
        if self.chance(25) {
            match is_local {
                true => self.reduction(&barrier),
                false => {
                    self.line(format!("atomic_xor(&{others}, id * 77);"));
                    self.line(&barrier);
                }
            }
        }
        self.bind(&Type::Number(ty), |_| others);
        self.line(&barrier);
    }

    fn reduction(&mut self, barrier: &str) {
        let operator = if self.tile.is_float() { "+" } else { "^" };
        self.line("for (uint reach = 32; reach > 0; reach /= 2) {");
        self.line(format!(
            "if (item < reach && item + reach < size) tile[item] {operator}= tile[item + reach];"
        ));
        self.line(barrier);
        self.line("}");
    }
}
