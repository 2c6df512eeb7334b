//! Where an operand came from: a definition in any work-item, or the host.

use clstep_history::{Course, Fetched, HostCall, Memory, Moment, RecordedLaunch, Write, Writer};
use clstep_ir::Span;
use clstep_ir::address::{self, Allocation};

use crate::choice::greatest;
use crate::launch::PastLaunch;
use crate::peers::Norm;
use crate::trace::{Event, Item, Kind, NodeId, Slot, Source, Trace};
use crate::walk::Walk;
use crate::{Number, Result, Step};

pub const FORGOTTEN: &str =
    "the record has reached `--max-history`, and has lost the start of the program";

/// The way from a use back to a definition.
#[derive(Clone, Default)]
pub struct Arrival {
    /// What lies between the two, or at the end of the way.
    pub steps: Vec<Step>,
    pub definition: Option<Event>,
    /// Why the way cannot be followed to its end.
    pub gap: Option<String>,
}

impl Arrival {
    fn at(definition: Event) -> Arrival {
        Arrival {
            definition: Some(definition),
            ..Arrival::default()
        }
    }

    pub fn end(step: Step) -> Arrival {
        Arrival {
            steps: vec![step],
            ..Arrival::default()
        }
    }
}

/// A value in a buffer, under the name by which it was last seen.
#[derive(Clone)]
pub struct Held {
    pub memory: Memory,
    pub name: String,
    pub number: Number,
}

impl Held {
    fn step(&self, note: impl Into<String>) -> Step {
        Step::new(&self.name, self.number).noting(note)
    }

    fn host_step(&self, verb: &str, call: &HostCall) -> Step {
        let mut step = self.step(format!("{verb} by the host's {}", call.function));
        (step.file, step.line) = call.place.clone().unzip();
        step
    }
}

impl Walk<'_> {
    pub(crate) fn source(&mut self, trace: &Trace, operand: NodeId) -> Result<Arrival> {
        let (slot, source) = match trace[operand].kind {
            Kind::Load { slot, source, .. } => (slot, source),
            Kind::Return { .. } => return Ok(Arrival::at(trace.event(operand))),
            Kind::Collective { .. } => return self.member(trace, operand),
            _ => return Ok(Arrival::default()),
        };
        let end = |note: &str| Ok(Arrival::end(trace.step(operand).noting(note)));
        match source {
            Source::Own(store) => Ok(Arrival::at(trace.event(store))),
            Source::Other { local, round } => {
                let writer = self.traces.get(Item {
                    local: local.into(),
                    ..trace.item
                })?;
                Ok(store_of(&writer, [slot], Some(round)))
            }
            Source::Unwritten => end("read before anything was written there"),
            Source::OutOfBounds => end("read out of bounds"),
            Source::Argument | Source::Earlier => {
                if let Some(known) = self.arrivals.get(&trace.event(operand)) {
                    return Ok(known.clone());
                }
                let arrival = match source {
                    Source::Argument => self.argument(trace, operand, slot)?,
                    _ => self.before_group(trace, operand, slot)?,
                };
                Ok(self
                    .arrivals
                    .entry(trace.event(operand))
                    .or_insert(arrival)
                    .clone())
            }
        }
    }

    /// The work-item that has most to do with the result of a work-group or sub-group function.
    fn member(&mut self, trace: &Trace, collective: NodeId) -> Result<Arrival> {
        let (result, members) = (trace.number(collective), trace.members.get(&collective));
        let members = members.map_or(&[][..], Vec::as_slice);
        let value = |bits| result.with(bits).to_f64();
        let norm = Norm::of(members.iter().map(|it| it.bits), value);
        let odd = norm.and_then(|norm| {
            let outliers = members.iter().filter(|it| norm.is_outlier(value(it.bits)));
            greatest(outliers, |it| norm.distance(value(it.bits)))
        });
        let same = members.iter().find(|it| it.bits == result.bits);
        let chosen = same
            .or(odd)
            .or_else(|| greatest(members, |it| value(it.bits).abs()));
        let Some(member) = chosen else {
            return Ok(Arrival::end(
                trace
                    .step(collective)
                    .noting("no work-item gave a value for it"),
            ));
        };
        let giver = self.traces.get(Item {
            local: member.local,
            ..trace.item
        })?;
        let given = giver
            .backwards(Some(member.round))
            .find(|it| matches!(it.1.kind, Kind::Collective { .. }));
        let among = if members.len() > 1 {
            format!(", one of {}", members.len())
        } else {
            String::new()
        };
        let note = format!(
            "work-item {} gave {}{among}",
            giver.work_item(),
            result.with(member.bits)
        );
        Ok(Arrival {
            steps: vec![trace.step(collective).noting(note)],
            definition: given.map(|it| giver.event(it.0)),
            gap: None,
        })
    }

    fn argument(&mut self, trace: &Trace, load: NodeId, slot: Slot) -> Result<Arrival> {
        let (launch, number) = (&trace.launch, trace.number(load));
        let mut step = trace.step(load).noting("given as an argument");
        step.work_item = None;
        if let Some(span) = parameter_span(launch, address::split(slot.address).0) {
            step.locate(&launch.program, span);
        }
        let bytes = &number.bits.to_le_bytes()[..slot.size.into()];
        let fetched = self
            .traces
            .history
            .fetched_for_argument(launch.start, bytes)?;
        let mut arrival = Arrival::end(step);
        if let Some(fetched) = fetched {
            let (held, time) = self.fetched(fetched, number, &mut arrival)?;
            return self.origin(held, time, arrival);
        }
        Ok(arrival)
    }

    fn before_group(&mut self, trace: &Trace, load: NodeId, slot: Slot) -> Result<Arrival> {
        let (launch, item) = (&trace.launch, trace.item);
        let Some(memory) = launch.memory(slot) else {
            let mut step = trace.step(load).noting("a constant of the program");
            if let Allocation::Variable(id) = address::split(slot.address).0 {
                step.locate(&launch.program, launch.module().variables[id].span);
            }
            step.work_item = None;
            return Ok(Arrival::end(step));
        };
        let recorded = &launch.recorded;
        if recorded.course != Some(Course::Independent)
            && item.ordinal > 0
            && recorded.outputs().contains(&memory.buffer)
        {
            let mut last = None;
            let visit = |write: Write, _| {
                last = Some(write).filter(|it| it.ordinal < item.ordinal).or(last)
            };
            self.traces.history.writes(launch.start, &memory, visit)?;
            if let Some(write) = last {
                return self.written(launch.start, write, &memory);
            }
        }
        let held = Held {
            memory,
            name: trace.name(load),
            number: trace.number(load),
        };
        self.origin(held, launch.start, Arrival::default())
    }

    fn written(&mut self, start: Moment, write: Write, memory: &Memory) -> Result<Arrival> {
        let writer = self.traces.get(Item {
            start,
            ordinal: write.ordinal,
            local: write.item,
        })?;
        Ok(store_of(&writer, writer.launch.slots(memory), None))
    }

    /// Goes on from a buffer as it was at some time, through all that the host did with the value.
    pub(crate) fn origin(
        &mut self,
        mut held: Held,
        mut before: Moment,
        mut arrival: Arrival,
    ) -> Result<Arrival> {
        loop {
            let origin = self.traces.history.origin(held.memory.clone(), before)?;
            for (index, copy) in origin.copies.iter().enumerate() {
                arrival.steps.push(held.host_step("copied", &copy.call));
                let source = origin
                    .copies
                    .get(index + 1)
                    .map_or(&origin.memory, |it| &it.to);
                held = self.held(source.clone(), copy.moment, held.number)?;
            }
            let (step, gap) = match origin.writer {
                Writer::WorkItem(write) => {
                    let Arrival {
                        definition, gap, ..
                    } = self.written(origin.moment, write, &origin.memory)?;
                    return Ok(Arrival {
                        definition,
                        gap,
                        ..arrival
                    });
                }
                Writer::Host(call) => {
                    let step = held.host_step("written", &call);
                    if let Some(fetched) = self
                        .traces
                        .history
                        .fetched_for_write(origin.moment, &origin.memory)?
                    {
                        arrival.steps.push(step);
                        (held, before) = self.fetched(fetched, held.number, &mut arrival)?;
                        continue;
                    }
                    (step, None)
                }
                Writer::Initial => (held.step("it has been so from the start"), None),
                Writer::Nothing => (held.step("never written, by a kernel or by the host"), None),
                Writer::Launch => {
                    let RecordedLaunch { number, course, .. } =
                        *self.traces.history.launch(origin.moment);
                    let step = Step {
                        launch: Some(number),
                        ..held.step("written by a work-item that a replay cannot find")
                    };
                    (step, Some(unrepeatable(number, course)))
                }
                Writer::Forgotten => (
                    held.step("written before the record starts"),
                    Some(FORGOTTEN.into()),
                ),
            };
            arrival.steps.push(step);
            return Ok(Arrival { gap, ..arrival });
        }
    }

    fn fetched(
        &mut self,
        fetched: Fetched,
        number: Number,
        arrival: &mut Arrival,
    ) -> Result<(Held, Moment)> {
        let held = self.held(fetched.memory, fetched.moment, number)?;
        arrival.steps.push(held.host_step("read", &fetched.call));
        Ok((held, fetched.moment))
    }

    /// Names memory as the last launch that could reach it did.
    fn held(&mut self, memory: Memory, time: Moment, number: Number) -> Result<Held> {
        let user = self.traces.history.last_argument(&memory, time);
        let user = user.map(|it| self.traces.launch(it.0)).transpose()?;
        let ty = number.scalar.ty();
        let name = user.and_then(|launch| Some(launch.name(launch.slots(&memory).next()?, ty).0));
        let name = name.unwrap_or_else(|| format!("(byte {} of a buffer)", memory.bytes.start));
        Ok(Held {
            memory,
            name,
            number,
        })
    }
}

pub fn store_of(
    writer: &Trace,
    slots: impl IntoIterator<Item = Slot>,
    round: Option<u32>,
) -> Arrival {
    let recorded = &writer.launch.recorded;
    match slots
        .into_iter()
        .filter_map(|slot| writer.last_store(slot, round))
        .max()
    {
        Some(store) => Arrival::at(writer.event(store)),
        None => Arrival {
            gap: Some(unrepeatable(recorded.number, recorded.course)),
            ..Arrival::default()
        },
    }
}

/// Why a replay of a launch does not give what the program saw.
pub fn unrepeatable(number: u64, course: Option<Course>) -> String {
    let reason = match course {
        Some(Course::Raced) => "it has a data race",
        Some(Course::Edited) => "a debugger has changed it",
        Some(Course::CutShort) => "it was stopped before its end",
        None => "it has a fault, or a debugger has changed it",
        _ => "it has a fault, or the order of its work-items matters",
    };
    format!("a replay of launch {number} gives another value, because {reason}")
}

/// Where the kernel declares the parameter that was given an argument.
fn parameter_span(launch: &PastLaunch, argument: Allocation) -> Option<Span> {
    let (Allocation::Parameter(index), module) = (argument, launch.module()) else {
        return None;
    };
    let (kernel, head) = (launch.kernel(), module.functions[launch.own_function].span);
    let mut variables = module
        .variables
        .values()
        .filter(|it| it.is_parameter || it.is_declared_by(head))
        .filter(|it| it.name == kernel.params[index as usize].name);
    Some(
        variables
            .find(|it| {
                it.scope
                    .is_some_and(|scope| module.scopes[scope].function == launch.own_function)
            })?
            .span,
    )
}
