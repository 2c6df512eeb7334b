//! The first step of a walk: which number is meant, and what wrote it.

use clstep_ir::Space;

use crate::launch::PastLaunch;
use crate::peers::{Norm, Standing};
use crate::sources::{Arrival, Held, store_of};
use crate::subject::{Stopped, words};
use crate::trace::{Event, Item, NodeId, Slot, Traces};
use crate::walk::Walk;
use crate::{Number, Progress, Result, Step, Subject};

pub struct Start {
    pub step: Step,
    pub arrival: Arrival,
    /// What its definition should have stored, unless it was converted on its way.
    pub stored: Option<Number>,
    pub standing: Standing,
    pub used_at: Option<NodeId>,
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
        let mut start = match &subject.stopped {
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
        let mut step = first_step(&launch, subject, slot, number);
        let name = step.expression.clone();
        let memory = launch.memory(slot).expect("it is within its buffer");
        let theirs = self.traces.history.device_result(subject.start, &memory)?;
        let theirs = theirs
            .filter(|_| !launch.is_pixel(slot))
            .map(|bytes| Number::from_bytes(number.scalar, &bytes));
        let theirs = theirs.filter(|&it| !number.is_near(it));
        step.notes.extend(theirs.map(Number::left_by_device));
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

    fn start_at_stop(&mut self, subject: &Subject, stopped: &Stopped) -> Result<Start> {
        let (start, slot, number) = (subject.start, subject.slots[0].0, stopped.number);
        let program = self.traces.history.launch(start).kernel_id().0;
        self.traces.stepped = Some((program, stopped.program.clone()));
        let launch = self.traces.launch(start)?;
        let step = first_step(&launch, subject, slot, number);
        let (mut standing, mut used_at) = (Standing::default(), None);
        let arrival = match (stopped.writer, launch.memory(slot)) {
            (
                Some(Progress {
                    ordinal,
                    local,
                    ticks,
                }),
                memory,
            ) => {
                let item = Item {
                    start,
                    ordinal,
                    local,
                };
                self.traces.halted = Some((item, ticks));
                let trace = self.traces.get(item)?;
                let arrival = match memory {
                    Some(memory) => store_of(&trace, launch.slots(&memory), None),
                    None if launch.space_of(slot) == Some(Space::Private)
                        && trace.last_store(slot, None).is_none() =>
                    {
                        Arrival::end(step.clone().noting("nothing has been written there yet"))
                    }
                    None => store_of(&trace, [slot], None),
                };
                if let Some(Event { node, .. }) = arrival.definition {
                    (standing, used_at) = (
                        self.traces.standing(&trace, node, node)?,
                        Some(trace.nodes.next_key()),
                    );
                }
                arrival
            }
            (None, Some(memory)) => {
                let name = step.expression.clone();
                self.origin(
                    Held {
                        memory,
                        name,
                        number,
                    },
                    start,
                    Arrival::default(),
                )?
            }
            (None, None) => Arrival::end(step.clone().noting("no work-item has written there")),
        };
        Ok(Start {
            step,
            arrival,
            stored: Some(number).filter(|_| !launch.is_pixel(slot)),
            standing,
            used_at,
        })
    }
}

fn first_step(launch: &PastLaunch, subject: &Subject, slot: Slot, number: Number) -> Step {
    let named = words(&subject.text).find_map(|word| launch.alias(slot, word));
    Step {
        launch: Some(launch.recorded.number),
        kernel: Some(launch.recorded.kernel_name.clone()),
        ..Step::new(
            &launch.name(named.unwrap_or(slot), number.scalar.ty()).0,
            number,
        )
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
