//! The value that is asked about.

use clstep_compiler::{Expressions, Mode};
use clstep_history::{History, Moment};
use clstep_ir::address::{self, Allocation};
use clstep_ir::{Op, Scalar, Space, Type, TypeId, Types};
use rustc_hash::FxHashSet;

use crate::launch::PastLaunch;
use crate::peers::{Norm, Standing};
use crate::sources::{Arrival, Held};
use crate::trace::{Glance, Item, NodeId, Slot, Traces, address_of};
use crate::walk::Walk;
use crate::{Error, Number, Result, Step, layout};

/// Some memory at some time. If it holds several numbers, the oddest is followed.
pub struct Subject {
    start: Moment,
    text: String,
    /// The numbers of its first element.
    slots: Vec<(Slot, Scalar)>,
    elements: u64,
    stride: u64,
    /// `None` for the end of the launch.
    stopped: Option<Stopped>,
}

/// A work-item that a debugger has stopped.
#[derive(Clone, Copy)]
pub struct Stopped {
    /// Its group's place in the schedule.
    pub ordinal: u64,
    pub local: u32,
    /// How many statements it has come to.
    pub statements: u64,
}

pub struct Start {
    pub step: Step,
    pub arrival: Arrival,
    /// What its definition should have stored, unless it was converted on its way.
    pub stored: Option<Number>,
    pub standing: Standing,
    pub used_at: Option<NodeId>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    parts.filter(|word| !word.is_empty())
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
        let selected = history.launches().rev().filter(|it| it.1.is_selected);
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
                .filter(|it| it.space == Space::Global);
            let mut names = (launch.kernel().params.iter().map(|it| &it.name))
                .chain(globals.map(|it| &it.name));
            if !names.any(|name| words(text).any(|word| word == name)) {
                continue;
            }
            match Subject::in_launch(history, &launch, text)? {
                Ok(subject) => return Ok(Some(subject)),
                Err(problem) => _ = failure.get_or_insert(question(&launch, text, &problem)),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// Memory as a stopped work-item sees it. The address is the kernel's own.
    pub fn at_stop(
        start: Moment,
        stopped: Stopped,
        text: &str,
        address: u64,
        types: &Types,
        ty: TypeId,
    ) -> Subject {
        Subject {
            start,
            text: text.into(),
            slots: slots(address, types, ty),
            elements: 1,
            stride: 0,
            stopped: Some(stopped),
        }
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
        let mut insts = launch.module().functions[launch.kernel().function].insts();
        let (scope, span) = insts
            .find_map(|inst| match inst.op {
                Op::Statement(scope) => Some((scope, inst.span)),
                _ => None,
            })
            .expect("each function has a statement");
        let value = expressions.compile(text, scope, span, Mode::Value);
        let is_pointer = value.is_ok_and(|it| {
            matches!(
                expressions.module().types.resolve(it.ty),
                Type::Pointer { .. }
            )
        });
        let place = if is_pointer {
            format!("({text})[0]")
        } else {
            text.into()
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
                .map(|slot| (slot, launch.name(slot, clstep_ir::Ty::F32).1))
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

fn question(launch: &PastLaunch, text: &str, problem: &str) -> Error {
    let (number, kernel) = (launch.recorded.number, &launch.recorded.kernel_name);
    Error::Question(format!(
        "`{text}` in launch {number} of `{kernel}`: {problem}"
    ))
}

/// Orders numbers by how odd they are: NaNs, then infinities, then by their distance from their peers.
type Oddness = (u8, f64, f64);

fn oddness(number: Number, norm: Option<Norm<u64>>) -> Oddness {
    let value = number.to_f64();
    match norm {
        _ if !value.is_finite() => (1 + u8::from(value.is_nan()), 0.0, 0.0),
        Some(norm) => (0, norm.score(value), norm.distance(value)),
        None => (0, 0.0, value.abs()),
    }
}

impl Walk<'_> {
    pub(crate) fn start(&mut self, subject: &Subject) -> Result<Start> {
        let mut start = match subject.stopped {
            Some(stopped) => self.start_at_stop(subject, stopped)?,
            None => self.start_at_end(subject)?,
        };
        if subject.elements * subject.slots.len() as u64 > 1 {
            start
                .step
                .notes
                .push(format!("the oddest number in {}", subject.text.trim()));
        }
        Ok(start)
    }

    fn start_at_end(&mut self, subject: &Subject) -> Result<Start> {
        let (launch, end) = (self.traces.launch(subject.start)?, subject.start.next());
        let (slot, number, standing) = self.traces.oddest(&launch, subject)?;
        let named = words(&subject.text).find_map(|word| launch.alias(slot, word));
        let name = launch.name(named.unwrap_or(slot), number.scalar.ty()).0;
        let step = Step {
            launch: Some(launch.recorded.number),
            kernel: Some(launch.recorded.kernel_name.clone()),
            ..Step::new(&name, number)
        };
        let memory = launch.memory(slot).expect("it is within its buffer");
        let arrival = self.origin(
            Held {
                memory,
                name,
                number,
            },
            end,
            Arrival::default(),
        )?;
        Ok(Start {
            step,
            arrival,
            stored: Some(number).filter(|_| !launch.is_pixel(slot)),
            standing,
            used_at: None,
        })
    }

    fn start_at_stop(&mut self, subject: &Subject, stopped: Stopped) -> Result<Start> {
        let item = Item {
            start: subject.start,
            ordinal: stopped.ordinal,
            local: stopped.local,
        };
        let reads = subject
            .slots
            .iter()
            .map(|(slot, scalar)| (slot.address, scalar.ty()))
            .collect();
        self.traces.glance = Some((
            item,
            Glance {
                statements: stopped.statements,
                reads,
            },
        ));
        let trace = self.traces.get(item)?;
        let mut oddest: Option<(Oddness, _, _)> = None;
        for &load in &trace.glanced {
            let (number, standing) = (
                trace.number(load),
                self.traces.standing(&trace, load, load)?,
            );
            let (rank, _, size) = oddness(number, None);
            let key = (
                rank,
                standing
                    .score
                    .filter(|_| standing.is_outlier())
                    .unwrap_or(0.0),
                size,
            );
            if oddest.is_none_or(|(best, ..)| key > best) {
                oddest = Some((key, load, standing));
            }
        }
        let missing = || {
            Error::Question(format!(
                "`{}` holds no number that a replay comes to",
                subject.text
            ))
        };
        let (_, load, standing) = oddest.ok_or_else(missing)?;
        let arrival = self.source(&trace, load)?;
        let used_at = arrival
            .definition
            .filter(|it| it.item == item)
            .map(|_| load);
        Ok(Start {
            step: trace.step(load),
            arrival,
            stored: trace.number_in_memory(load),
            standing,
            used_at,
        })
    }
}

impl Traces<'_> {
    /// With its standing among the elements of its buffer.
    fn oddest(
        &mut self,
        launch: &PastLaunch,
        subject: &Subject,
    ) -> Result<(Slot, Number, Standing)> {
        let end = subject.start.next();
        let mut oddest: Option<(Oddness, Slot, Number)> = None;
        for &(first, scalar) in &subject.slots {
            let memory = launch.memory(first).expect("it is within its buffer");
            let buffer = self.history.contents(&[memory.buffer], end)?.remove(0);
            let [_, sample] = self.neighbours(launch, end, first, scalar)?;
            let norm = Norm::of(sample, |bits| Number { scalar, bits }.to_f64());
            for offset in (0..subject.elements).map(|index| index * subject.stride) {
                let (slot, bytes) = (
                    Slot {
                        address: first.address + offset,
                        ..first
                    },
                    &mut [0; 8][..first.size.into()],
                );
                buffer.read(memory.bytes.start + offset, bytes);
                let number = launch.decode(slot, scalar, bytes);
                let key = oddness(number, norm);
                if oddest.is_none_or(|(best, ..)| key > best) {
                    oddest = Some((key, slot, number));
                }
            }
        }
        let (_, slot, number) = oddest.expect("a subject holds a number");
        let mut standing = Standing::default();
        for peers in self.neighbours(launch, end, slot, number.scalar)? {
            standing.compare(number, peers);
        }
        Ok((slot, number, standing))
    }
}
