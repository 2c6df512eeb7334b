//! Shows the classes of SYCL and of C++'s library as what they stand for.
//!
//! An `id<1>` is then a number and an accessor a pointer, so that `in[i]` and `i == 5` mean in a
//! debugger what they mean in the source, though it cannot call their operators.

use clstep_ir::types::{Field, Qualifiers, Record};
use clstep_ir::{Type, TypeId};

use super::Reader;
use super::entries::{Entry, tag};

/// How deep in bases and members a member is sought.
const MAX_NESTING: usize = 4;
/// How many of a class's members are looked at.
const MAX_WIDTH: usize = 8;

/// These wrap one member.
const WRAPPERS: [&str; 9] = [
    "ReducerElement",
    "id",
    "range",
    "half",
    "vec",
    "marray",
    "array",
    "multi_ptr",
    "atomic_ref",
];

fn stem<'a>(class: Entry<'a>) -> &'a str {
    class.name().split('<').next().unwrap_or_default()
}

/// The offset in bytes and the type of the first member that suits, in a class or within its members.
fn find<'a>(
    class: Entry<'a>,
    suits: &dyn Fn(&str) -> bool,
    depth: usize,
) -> Option<(u64, Entry<'a>)> {
    let class = class
        .resolved()?
        .is(tag::COMPOSITE)
        .filter(|_| depth < MAX_NESTING)?;
    class.members().take(MAX_WIDTH).find_map(|member| {
        let (within, ty) = match member.name.is_some_and(suits) {
            true => (0, member.ty),
            false => find(member.ty, suits, depth + 1)?,
        };
        Some((within.saturating_add(member.offset / 8), ty))
    })
}

impl<'a> Reader<'a> {
    /// A plain type of the same size for a library's class, if it has one.
    pub(super) fn library_class(&mut self, class: Entry<'a>) -> Option<TypeId> {
        let size = class.size().filter(|_| self.is_library_class(class))?;
        match stem(class) {
            "accessor" | "local_accessor" => self.accessor(class, size),
            stem if WRAPPERS.contains(&stem) => {
                let (_, member) = find(class, &|_| true, 0)?;
                let ty = self.source_type(member)?;
                let types = &mut self.module.types;
                let plain = match (stem, types.resolve(ty)) {
                    (
                        "id" | "range" | "vec",
                        &Type::Array {
                            element, length: 1, ..
                        },
                    ) => element,
                    ("vec", &Type::Array { element, .. }) => {
                        let lanes = class.name().trim_end_matches('>').rsplit(',').next()?;
                        let lanes = lanes.trim().parse().ok();
                        let &Type::Scalar(lane) = types.resolve(element) else {
                            return None;
                        };
                        types.intern(Type::Vector(
                            lane,
                            lanes.filter(|it| matches!(it, 2..=4 | 8 | 16))?,
                        ))
                    }
                    _ => ty,
                };
                (types.size(plain) == size).then_some(plain)
            }
            _ => None,
        }
    }

    fn accessor(&mut self, class: Entry<'a>, size: u64) -> Option<TypeId> {
        let (mut fields, mut end) = (Vec::new(), 0);
        for (own, shown) in [
            ("AccessRange", "range"),
            ("MemRange", "extent"),
            ("MData", "data"),
        ] {
            let (offset, member) = find(class, &|name| name == own, 0)?;
            let ty = self.source_type(member).filter(|_| offset >= end)?;
            end = offset.saturating_add(self.module.types.size(ty));
            fields.push(Field {
                name: Some(shown.into()),
                ty,
                qualifiers: Qualifiers::default(),
                offset,
            });
        }
        (end <= size).then(|| {
            let record = self.module.types.records.push(Record {
                name: Some(stem(class).into()),
                is_complete: true,
                fields,
                size,
                align: 8,
                ..Record::default()
            });
            self.module.types.intern(Type::Record(record))
        })
    }

    /// The part of an object that stands for it, as its offset and its type: of an `item` the index,
    /// of an accessor with one dimension the pointer, and of most the whole.
    pub(super) fn shown_part(&mut self, ty: Entry<'a>) -> Option<(u64, TypeId)> {
        let class = ty.resolved().filter(|&it| self.is_library_class(it));
        let member = |class, wanted: &[&str]| find(class, &|name| wanted.contains(&name), 0);
        let part = class.and_then(|class| match stem(class) {
            "item" => member(class, &["MIndex"]),
            "reducer" => member(class, &["MValue"]),
            "device_global" => member(class, &["val", "usmptr"]),
            "accessor" | "local_accessor" => {
                let (_, extent) = member(class, &["MemRange"])?;
                member(class, &["MData"])
                    .filter(|_| extent.resolved().and_then(|it| it.size()) == Some(8))
            }
            _ => None,
        });
        match part {
            Some((offset, part)) => Some((offset, self.source_type(part)?)),
            None => Some((0, self.source_type(ty)?)),
        }
    }
}
