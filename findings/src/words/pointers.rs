//! Words for faults that concern structs, and where a pointer came from.

use clstep_ir::address::Allocation;
use clstep_ir::{Array, Span, Type, TypeId, Types};

use super::{Describer, Words, count, verb};
use crate::{Attempt, Location, Related};

impl Describer<'_> {
    pub(super) fn aliased(
        &self,
        attempt: Attempt,
        other: Allocation,
        other_wrote: bool,
        other_span: Span,
        related: &mut Vec<Related>,
    ) -> Words {
        let is_restrict = |allocation: &Allocation| match *allocation {
            Allocation::Parameter(index) => self.kernel().params[index as usize].is_restrict,
            _ => false,
        };
        let promised = Some(attempt.allocation)
            .filter(is_restrict)
            .unwrap_or(other);
        let (done, other) = (
            if other_wrote { "written" } else { "read" },
            self.name(other),
        );
        related.push(Related {
            location: Location::new(&self.module.sources, other_span),
            message: format!("{done} through {other} here"),
        });
        let message = format!(
            "{} {}, which was {done} through {other}, but {} is `restrict`",
            verb(attempt.is_write),
            self.part(attempt),
            self.name(promised),
        );
        let help = "the host gave both the same memory, and a compiler may then reorder these accesses: \
                    pass separate buffers, or remove `restrict`";
        (message, Some(help.into()))
    }

    pub(super) fn holds_structs(&self, allocation: Allocation) -> bool {
        let element = self.element(allocation);
        element.is_some_and(|ty| matches!(self.module.types.resolve(ty), Type::Record(_)))
    }

    /// The help for an overrun of an argument whose size the host seems to have worked out without
    /// the padding of its elements.
    pub(super) fn missing_padding(&self, attempt: Attempt) -> Option<String> {
        let (Allocation::Parameter(_) | Allocation::Shared(_)) = attempt.allocation else {
            return None;
        };
        let (types, ty) = (&self.module.types, self.element(attempt.allocation)?);
        if self.is_block(ty) {
            return None;
        }
        let (size, padded) = (self.size(attempt.allocation), types.size(ty));
        let index = u64::try_from(attempt.offset).ok()?.checked_div(padded)?;
        let explains = |&packed: &u64| {
            let length = size / packed.max(1);
            // A size that fits both ways is evidence only if it gives each work-item an element.
            let fits_launch = length == self.global_size.iter().product::<u64>()
                || self.global_size.contains(&length);
            packed < padded
                && length * packed == size
                && index < length
                && (!size.is_multiple_of(padded) || fits_launch)
        };
        let sizes = [true, false].map(|pads_vectors| packed_size(types, ty, pads_vectors));
        let packed = sizes.into_iter().find(explains)?;
        Some(format!(
            "{size} bytes hold {} of {packed} bytes, but with its padding `{}` takes {padded}: \
             give the host's type the same layout",
            count(size / packed, "element"),
            self.type_name(ty),
        ))
    }
}

/// The size with no gaps between members, and with or without the fourth lane of a `float3`.
fn packed_size(types: &Types, ty: TypeId, pads_vectors: bool) -> u64 {
    match *types.resolve(ty) {
        _ if types.size(ty) == 0 => 0,
        Type::Vector(scalar, lanes) if !pads_vectors => scalar.size() * u64::from(lanes),
        Type::Array {
            element, length, ..
        } => length * packed_size(types, element, pads_vectors),
        Type::Record(id) if !types.records[id].is_union => {
            let fields = types.records[id].fields.iter();
            fields
                .map(|it| packed_size(types, it.ty, pads_vectors))
                .sum()
        }
        _ => types.size(ty),
    }
}

pub(super) fn member_overrun(
    array: &Array,
    stride: u64,
    offset: i64,
    size: u64,
    is_write: bool,
) -> Words {
    let (Array { length, name }, stride) = (array, stride.max(1) as i64);
    let [first, last] = [0, size as i64 - 1].map(|by| offset.saturating_add(by).div_euclid(stride));
    let part = match first == last {
        true => format!("`{name}[{first}]`"),
        false => format!("`{name}[{first}]` to `{name}[{last}]`"),
    };
    let message = format!(
        "{} {part} through a pointer, but the member `{name}` is an array of {length}",
        verb(is_write)
    );
    let help = "a pointer into a struct's array must stay in that array; \
                to reach the whole struct, cast the struct's address";
    (message, Some(help.into()))
}
