//! Vector loads and stores, async copies, and the functions on address spaces.

use clstep_ir::{Cast, Op, Scalar, Space, Ty, Value, memory};

use super::convert::{Rounding, to_float};
use super::family::Family;
use crate::lane::Lanes;
use crate::signature::{ArgType, NUMBERS, Pointee, number_size, split_lanes};
use crate::site::Site;

pub(super) fn find(name: &str) -> Option<Family> {
    Some(match name {
        "async_work_group_copy" => async_copies("size_t"),
        "async_work_group_strided_copy" => async_copies("size_t, size_t"),
        "wait_group_events" => Family::fixed(&["void(int, const event_t*)"], |s| {
            s.effect(Op::WaitForCopies, &[s.raw(0), s.raw(1)])
        }),
        "prefetch" => Family::fixed(&["void(const global void*, size_t)"], |_| Vec::new()),
        "to_global" => narrowing(Space::Global),
        "to_local" => narrowing(Space::Local),
        "to_private" => narrowing(Space::Private),
        "get_fence" => Family::fixed(&["uint(const void*)"], |s| {
            let is_local = s.code.test(Op::IsInSpace(Space::Local), &[s.raw(0)]);
            let local = s.code.constant(Scalar::UInt, memory::LOCAL_FENCE.into());
            vec![is_local.select(local, i64::from(memory::GLOBAL_FENCE))]
        })
        .since(200),
        _ => return vector_access(name),
    })
}

fn narrowing(space: Space) -> Family {
    let form = format!("{} void*(const void*)", space.name());
    let family = Family::fixed(&[form], move |s| {
        let is_inside = s.code.test(Op::IsInSpace(space), &[s.raw(0)]);
        let mut builder = s.code.0.borrow_mut();
        let null = builder.constant(Ty::Ptr, 0);
        vec![s.code.lane(
            Scalar::ULong,
            builder.select(is_inside.value, s.raw(0), null),
        )]
    });
    family.since(200)
}

fn async_copies(sizes: &str) -> Family {
    let forms = [("local", "global"), ("global", "local")]
        .map(|(to, from)| format!("event_t({to} Tn*, const {from} Tn*, {sizes}, event_t)"));
    Family::new(NUMBERS, &forms, async_copy)
}

fn async_copy<'a>(site: &Site<'a>) -> Lanes<'a> {
    let params = &site.call.params;
    let element_size = params[..2].iter().find_map(|param| match *param {
        ArgType::Pointer {
            pointee: Pointee::Number { scalar, lanes },
            ..
        } => Some(number_size(scalar, lanes) as u32),
        ArgType::Pointer {
            pointee: Pointee::Atomic(scalar),
            ..
        } => Some(scalar.size() as u32),
        _ => None,
    });
    let element_size = element_size.expect("a pointer to numbers chose the overload");
    let one = site.code.constant(Scalar::ULong, 1).value;
    let stride = if params.len() == 5 { site.raw(3) } else { one };
    let is_to_global = matches!(
        params[0],
        ArgType::Pointer {
            space: Space::Global,
            ..
        }
    ) || matches!(
        params[1],
        ArgType::Pointer {
            space: Space::Local,
            ..
        }
    );
    let (to_stride, from_stride) = if is_to_global {
        (stride, one)
    } else {
        (one, stride)
    };
    let mut event = site.code.lane(Scalar::ULong, site.raw(params.len() - 1));
    if matches!(params.last(), Some(ArgType::Pointer { .. })) {
        event = event.cast(Cast::Bits, Scalar::ULong);
    }
    let args = [
        site.raw(0),
        site.raw(1),
        site.raw(2),
        to_stride,
        from_stride,
        event.value,
    ];
    vec![
        site.code
            .compute(Scalar::ULong, Op::AsyncCopy { element_size }, &args),
    ]
}

/// How the vectors of a `vload` or `vstore` lie in memory.
#[derive(Clone, Copy)]
struct Layout {
    lanes: u8,
    is_half: bool,
    is_aligned: bool,
}

impl Layout {
    /// The address that the last two arguments name, and the alignment that it must have.
    fn locate(self, site: &Site, element: Scalar) -> (Value, u64) {
        let (offset, base) = (
            site.raw(site.arg_count() - 2),
            site.raw(site.arg_count() - 1),
        );
        let (stride, align) = match self.is_aligned {
            true => (
                number_size(element, self.lanes),
                number_size(element, self.lanes),
            ),
            false => (element.size() * u64::from(self.lanes), element.size()),
        };
        (site.code.0.borrow_mut().index(base, offset, stride), align)
    }

    fn load<'a>(self, site: &Site<'a>) -> Lanes<'a> {
        let result = site.result().0;
        let element = if self.is_half { Scalar::Half } else { result };
        let (pointer, align) = self.locate(site, element);
        site.load(pointer, element, self.lanes, align)
            .iter()
            .map(|x| x.to(result))
            .collect()
    }

    fn store<'a>(self, site: &Site<'a>, rounding: Option<Rounding>) -> Lanes<'a> {
        let mut lanes = site.lanes(0);
        if self.is_half {
            lanes = lanes
                .into_iter()
                .map(|x| to_float(x, Scalar::Half, rounding))
                .collect();
        }
        let (pointer, align) = self.locate(site, lanes[0].scalar);
        site.store(pointer, &lanes, align);
        Vec::new()
    }
}

fn vector_access(name: &str) -> Option<Family> {
    let (name, rounding) = Rounding::split(name);
    let (base, lanes) = split_lanes(name)?;
    let n = &name[base.len()..];
    let (is_load, kind) = match base.strip_prefix("vload") {
        Some(kind) => (true, kind),
        None => (false, base.strip_prefix("vstore")?),
    };
    let (is_half, is_aligned) = match kind {
        "" if lanes > 1 => (false, false),
        "_half" => (true, false),
        "a_half" => (true, true),
        _ => return None,
    };
    let layout = Layout {
        lanes,
        is_half,
        is_aligned,
    };
    Some(match (is_load, is_half) {
        (false, true) => {
            let form = format!("void(T{n}, size_t, half*)");
            Family::new(&[Scalar::Float, Scalar::Double], &[form], move |s| {
                layout.store(s, rounding)
            })
        }
        _ if rounding.is_some() => return None,
        (false, false) => Family::new(NUMBERS, &[format!("void(T{n}, size_t, T*)")], move |s| {
            layout.store(s, None)
        }),
        (true, true) => Family::fixed(&[format!("float{n}(size_t, const half*)")], move |s| {
            layout.load(s)
        }),
        (true, false) => Family::new(NUMBERS, &[format!("T{n}(size_t, const T*)")], move |s| {
            layout.load(s)
        }),
    })
}
