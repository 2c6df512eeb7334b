//! The value that is asked about.

use std::ops::Range;
use std::sync::Arc;

use clstep_compiler::{Expressions, Mode};
use clstep_history::{History, Moment};
use clstep_ir::address::{self, Allocation};
use clstep_ir::{Scalar, Space, Ty, Type, TypeId, Types, Variable};
use clstep_runtime::Program;
use rustc_hash::FxHashSet;

use crate::choice::greatest;
use crate::launch::PastLaunch;
use crate::trace::{Slot, address_of};
use crate::{Error, Number, Result, layout};

/// Some memory at some time. If it holds several numbers, the oddest is followed.
pub struct Subject {
    pub(crate) start: Moment,
    pub(crate) text: String,
    /// The numbers of its first element.
    pub(crate) slots: Vec<(Slot, Scalar)>,
    pub(crate) elements: u64,
    pub(crate) stride: u64,
    /// `None` for the end of the launch.
    pub(crate) stopped: Option<Stopped>,
}

/// A number as a debugger finds it in the middle of a launch.
pub struct Stopped {
    /// The launch's program with the debugger's stop points.
    pub program: Arc<Program>,
    pub number: Number,
    pub writer: Option<Progress>,
}

/// How far a work-item has run.
#[derive(Clone, Copy)]
pub struct Progress {
    /// Its group's place in the schedule.
    pub ordinal: u64,
    pub local: u32,
    /// How often it has come to a stop point or a wait since the first; `u64::MAX` if it has ended.
    pub ticks: u64,
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    parts.filter(|word| !word.is_empty())
}

/// An expression with a pointer in place of each name of a shared allocation, such as `shared3`.
fn with_addresses(launch: &PastLaunch, text: &str) -> String {
    let pointer = |word: &str| {
        let is_parameter = launch.kernel().params.iter().any(|it| it.name == word);
        let found = launch
            .recorded
            .shared()
            .iter()
            .find(|it| it.own_name == word && !is_parameter)?;
        let element = found.element().map(|it| launch.module().types.name(it));
        let element = element.as_deref().unwrap_or("uchar");
        Some(format!("((global {element} *){:#x}UL)", found.address))
    };
    let mut spelt = text.to_owned();
    for word in Vec::from_iter(words(text)).into_iter().rev() {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        if let Some(pointer) = pointer(word) {
            spelt.replace_range(start..start + word.len(), &pointer);
        }
    }
    spelt
}

fn slots(address: u64, types: &Types, ty: TypeId) -> Vec<(Slot, Scalar)> {
    let slot = |(offset, scalar): (u64, Scalar)| {
        (
            Slot {
                address: address + offset,
                size: scalar.size() as u8,
            },
            scalar,
        )
    };
    layout::scalars(types, ty).into_iter().map(slot).collect()
}

impl Subject {
    /// The memory that an expression names when the last selected launch that has its names ends.
    /// `None` if no launch has them.
    pub fn find(history: &mut History, text: &str) -> Result<Option<Subject>> {
        let selected = history
            .launches()
            .rev()
            .filter(|it| it.1.is_selected && it.1.range.group_count() > 0);
        let mut kernels = FxHashSet::default();
        let starts: Vec<_> = selected
            .filter(|it| kernels.insert(it.1.kernel_id()))
            .map(|it| it.0)
            .collect();
        let mut failure = None;
        for start in starts {
            let launch = PastLaunch::new(history, start)?;
            let globals = launch
                .module()
                .variables
                .values()
                .filter(|it| it.space == Space::Global || is_given(&launch, it));
            let mut names = (launch.kernel().params.iter().map(|it| &it.name))
                .chain(globals.map(|it| &it.name));
            let spelt = with_addresses(&launch, text);
            if spelt == text && !names.any(|name| words(text).any(|word| word == name)) {
                continue;
            }
            match Subject::in_launch(history, &launch, text)? {
                Ok(subject) => return Ok(Some(subject)),
                Err(problem) => _ = failure.get_or_insert(question(&launch, text, &problem)),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// The `bytes` that a debugger has read at an address, whose tag is its allocation's number. Without
    /// a `scalar`, they have the type that the memory is declared with. `program` has the debugger's
    /// stop points. Call [`Subject::written_by`] unless the launch has not yet written them.
    pub fn at_stop(
        history: &mut History,
        start: Moment,
        program: Arc<Program>,
        text: &str,
        (address, bytes): (u64, &[u8]),
        scalar: Option<Scalar>,
    ) -> Result<Subject> {
        let launch = PastLaunch::new(history, start)?;
        let (allocation, offset) = launch.split(address);
        let pieces = match (launch.image(allocation), scalar) {
            (Some(image), _) => (0..4)
                .filter_map(|lane| layout::channel(image.format, image.format.texel(), lane))
                .map(|(at, size)| (at, size, Ty::F32))
                .collect(),
            (None, Some(scalar)) => vec![(0, scalar.size() as u8, scalar.ty())],
            (None, None) => {
                let within = offset as u64..offset as u64 + bytes.len() as u64;
                let pieces = layout::pieces(
                    &launch.module().types,
                    launch.element_type(allocation),
                    within,
                );
                pieces
                    .into_iter()
                    .map(|(at, ty)| (at, ty.size() as u8, ty))
                    .collect()
            }
        };
        let number = |&(at, size, ty): &(u64, u8, Ty)| {
            let slot = Slot {
                address: address + at,
                size,
            };
            let scalar = scalar.unwrap_or_else(|| launch.name(slot, ty).1);
            Some((
                slot,
                launch.decode(slot, scalar, bytes.get(at as usize..)?.get(..size.into())?),
            ))
        };
        let size = |it: &(Slot, Number)| it.1.to_f64().abs();
        let (slot, number) = greatest(pieces.iter().filter_map(number), size)
            .ok_or(Error::Question(format!("`{text}` holds no number")))?;
        Ok(Subject {
            start,
            text: text.into(),
            slots: vec![(slot, number.scalar)],
            elements: pieces.len() as u64,
            stride: 0,
            stopped: Some(Stopped {
                program,
                number,
                writer: None,
            }),
        })
    }

    /// The addresses of its first number.
    pub fn bytes(&self) -> Range<u64> {
        self.slots[0].0.bytes()
    }

    pub fn written_by(&mut self, writer: Progress) {
        self.stopped
            .iter_mut()
            .for_each(|it| it.writer = Some(writer));
    }

    pub fn launch_start(&self) -> Moment {
        self.start
    }

    /// The inner error says why the expression means nothing in this kernel, though it may in another.
    fn in_launch(
        history: &mut History,
        launch: &PastLaunch,
        text: &str,
    ) -> Result<std::result::Result<Subject, String>> {
        if let Some(pixels) = Subject::pixels(launch, text) {
            return pixels
                .map(Ok)
                .map_err(|problem| question(launch, text, &problem));
        }
        let mut expressions = Expressions::new(&history.program(launch.start)?.1);
        let first = launch.module().functions[launch.own_function].first_statement();
        let (scope, span) = first.expect("each kernel has a statement");
        let spelt = with_addresses(launch, text);
        let value = expressions.compile(&spelt, scope, span, Mode::Value);
        let is_pointer = value.is_ok_and(|it| {
            matches!(
                expressions.module().types.resolve(it.ty),
                Type::Pointer { .. }
            )
        });
        let place = if is_pointer {
            format!("({spelt})[0]")
        } else {
            spelt
        };
        let compiled = match expressions.compile(&place, scope, span, Mode::Address) {
            Ok(compiled) => compiled,
            Err(problem) => return Ok(Err(problem)),
        };
        let mut module = expressions.module().clone();
        let function = module.functions.push(compiled.function);
        let address = address_of(history, launch, &module, function)?;
        let (allocation, offset) = address::split(address);
        let Some(extent) = launch.extent(allocation) else {
            return Ok(Err(
                "it is not in a buffer, so nothing is left of it when the launch ends".into(),
            ));
        };
        let (size, stride) = (
            extent.bytes.end - extent.bytes.start,
            module.types.size(compiled.ty).max(1),
        );
        let room = u64::try_from(offset).map_or(0, |it| size.saturating_sub(it) / stride);
        let slots = slots(address, &module.types, compiled.ty);
        if room == 0 || slots.is_empty() {
            let problem = match room {
                0 => format!(
                    "it is out of bounds: the buffer has {} elements of that type",
                    size / stride
                ),
                _ => "it holds no number".into(),
            };
            return Err(question(launch, text, &problem));
        }
        let elements = if is_pointer { room } else { 1 };
        Ok(Ok(Subject {
            start: launch.start,
            text: text.into(),
            slots,
            elements,
            stride,
            stopped: None,
        }))
    }

    /// For `NAME[X,Y]` with an optional lane, where the name is an image's.
    fn pixels(launch: &PastLaunch, text: &str) -> Option<std::result::Result<Subject, String>> {
        let (name, rest) = text.split_once('[').unwrap_or((text, ""));
        let index = launch
            .kernel()
            .params
            .iter()
            .position(|it| it.name == name.trim())?;
        let allocation = Allocation::Parameter(index as u32);
        let image = launch.image(allocation)?;
        let parse = || {
            let (coordinates, lane) = rest.split_once(']')?;
            let mut at = [0; 3];
            for (axis, given) in coordinates.split(',').enumerate() {
                *at.get_mut(axis)? = given
                    .trim()
                    .parse()
                    .ok()
                    .filter(|it| image.size.get(axis) > Some(it))?;
            }
            let names = |index: usize| {
                [".x", ".y", ".z", ".w", ".r", ".g", ".b", ".a"]
                    .iter()
                    .skip(index)
                    .step_by(4)
                    .any(|it| *it == lane.trim())
            };
            let lanes = (0..4).filter(|&it| lane.trim().is_empty() || names(it));
            let channels =
                lanes.filter_map(|lane| layout::channel(image.format, image.format.texel(), lane));
            let slots = channels.map(|(first, size)| Slot {
                address: allocation.base() + image.offset(at) + first,
                size,
            });
            let slots: Vec<_> = slots
                .map(|slot| (slot, launch.name(slot, Ty::F32).1))
                .collect();
            (!slots.is_empty()).then(|| Subject {
                start: launch.start,
                text: text.into(),
                slots,
                elements: 1,
                stride: 0,
                stopped: None,
            })
        };
        let [width, height, depth] = image.size;
        Some(parse().ok_or(format!("name a pixel of this {width} x {height} x {depth} image, as in `{name}[0,0]` or `{name}[0,0].x`")))
    }
}

/// Whether a variable is there when the user's kernel starts, as a lambda's capture is.
fn is_given(launch: &PastLaunch, variable: &Variable) -> bool {
    let function = &launch.module().functions[launch.own_function];
    let scope = variable.scope.map(|it| &launch.module().scopes[it]);
    scope.is_some_and(|it| it.function == launch.own_function)
        && variable.is_declared_by(function.span)
}

fn question(launch: &PastLaunch, text: &str, problem: &str) -> Error {
    let (number, kernel) = (launch.recorded.number, &launch.recorded.kernel_name);
    Error::Question(format!(
        "`{text}` in launch {number} of `{kernel}`: {problem}"
    ))
}
