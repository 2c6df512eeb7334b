//! Replays one work-group in the runtime, and keeps the shadows of some work-items in step with it.

use std::cell::OnceCell;
use std::rc::Rc;

use clstep_history::{Course, History, Watch, Write};
use clstep_ir::{FuncId, Module, Op, Pattern, Team, address};
use clstep_runtime::stepping::{Observer, Status, Stepper};
use clstep_runtime::{Control, Launch};
use rustc_hash::FxHashMap;

use super::memory::Memory;
use super::shadow::{Pause, Shadow};
use super::{Item, Member, Node, NodeId, Slot, Trace};
use crate::launch::PastLaunch;
use crate::{Error, Result};

/// How many statements run between two chances to stop.
const STATEMENTS_IN_SLICE: u64 = 1 << 20;

struct Silence;

impl Observer for Silence {}

/// Some work-items of one group.
pub struct Request<'a> {
    pub ordinal: u64,
    pub locals: &'a [u32],
    /// A trace ends after this many stops, not counting the first.
    pub most_ticks: u64,
    pub most_nodes: usize,
}

struct Follower<'a> {
    shadow: Shadow<'a>,
    /// Where the shadow is waiting for the runtime to come.
    ahead: Option<Pause>,
    statements: u64,
    is_done: bool,
    turns: Vec<(u32, usize)>,
    members: FxHashMap<NodeId, Vec<Member>>,
}

/// The launch as a group finds it.
fn before_group(
    history: &mut History,
    past: &PastLaunch,
    ordinal: u64,
) -> Result<(Launch, Stepper)> {
    let (start, recorded) = (past.start, &past.recorded);
    history.report_progress(recorded.number)?;
    let launch = history.restore_at(start, start, recorded.outputs())?.launch;
    let mut stepper = Stepper::new(&launch, &past.program, &recorded.settings())?;
    stepper.count_findings(false);
    if recorded.course != Some(Course::Independent) {
        for earlier in 0..ordinal {
            history.report_progress(recorded.number)?;
            stepper.run_groups(earlier..earlier + 1, &mut Silence, &Control::new())?;
        }
    }
    Ok((launch, stepper))
}

/// As [`History::writes`], for a slot in one group's local memory.
pub fn local_writes(
    history: &mut History,
    past: &PastLaunch,
    ordinal: u64,
    slot: Slot,
    visit: &mut dyn FnMut(Write, u64),
) -> Result<()> {
    let (_, mut stepper) = before_group(history, past, ordinal)?;
    stepper.observe(address::split(slot.address).0, false, true);
    let mut watch = Watch::new(vec![slot.bytes()], ordinal, visit);
    stepper.run_groups(ordinal..ordinal + 1, &mut watch, &Control::new())?;
    Ok(())
}

pub fn replay(
    history: &mut History,
    past: &Rc<PastLaunch>,
    request: &Request,
) -> Result<Vec<Trace>> {
    let (launch, stepper) = before_group(history, past, request.ordinal)?;
    run(
        history,
        past,
        &mut Memory::new(past, &launch, stepper, request.ordinal)?,
        request,
    )
}

/// Runs some groups without the rest, which is not exact if they depend on those. It leaves out the
/// groups that pass their bound.
pub fn sample(
    history: &mut History,
    past: &Rc<PastLaunch>,
    requests: &[Request],
) -> Result<Vec<Trace>> {
    let (launch, stepper) = before_group(history, past, 0)?;
    let (memory, mut traces) = (&mut Memory::new(past, &launch, stepper, 0)?, Vec::new());
    for request in requests {
        memory.restart(request.ordinal)?;
        match run(history, past, memory, request) {
            Err(Error::TooLong(..)) => {}
            found => traces.extend(found?),
        }
    }
    Ok(traces)
}

fn run(
    history: &mut History,
    past: &Rc<PastLaunch>,
    memory: &mut Memory,
    request: &Request,
) -> Result<Vec<Trace>> {
    let (start, recorded, ordinal) = (past.start, &past.recorded, request.ordinal);
    let count = memory.group.item_count();
    let locals = request.locals.iter().filter(|&&local| local < count);
    let mut followers: Vec<_> = locals
        .map(|&local| Follower::new(past.module(), memory, local))
        .collect();

    let order = memory.stepper.item_order(&memory.group);
    let (mut effort, mut last_rounds) = (0, vec![0; count as usize]);
    'rounds: loop {
        for &local in &order {
            if followers.iter().all(|it| it.is_done) {
                break 'rounds;
            }
            let mut follower = followers
                .iter_mut()
                .find(|it| it.shadow.local == local && !it.is_done);
            memory.stamps.is_shadowed = follower.is_some();
            let is_ready = |memory: &Memory| {
                !matches!(
                    memory.stepper.status(&memory.group, local),
                    Status::Waiting | Status::Finished
                )
            };
            while is_ready(memory) {
                last_rounds[local as usize] = memory.stamps.round;
                effort += match &mut follower {
                    Some(follower) if follower.is_done => break,
                    Some(follower) => follower.advance(memory, request)?,
                    None => resume(memory, local, STATEMENTS_IN_SLICE)?.1,
                };
                history.report_progress(recorded.number)?;
                if memory.stamps.byte_size() > request.most_nodes * size_of::<Node>() {
                    return Err(Error::TooLong(recorded.number, request.most_nodes));
                }
            }
            if let Some(follower) = follower {
                follower
                    .turns
                    .push((memory.stamps.round, follower.shadow.nodes.len()));
            }
        }
        followers
            .iter_mut()
            .for_each(|it| it.note_members(memory, &last_rounds));
        memory.stamps.round += 1;
        if !memory.stepper.release(&mut memory.group, &mut Silence) {
            break;
        }
    }
    let trace = |follower: Follower| Trace {
        launch: past.clone(),
        item: Item {
            start,
            ordinal,
            local: follower.shadow.local,
        },
        group: memory.group.index(),
        nodes: follower.shadow.nodes,
        users_calls: follower.shadow.users_calls,
        members: follower.members,
        effort,
        turns: follower.turns,
        by_place: OnceCell::new(),
        by_outcome: OnceCell::new(),
    };
    Ok(followers.into_iter().map(trace).collect())
}

fn resume(memory: &mut Memory, local: u32, budget: u64) -> Result<(Status, u64)> {
    Ok((memory.stepper).resume(&mut memory.group, local, budget, &mut memory.stamps)?)
}

impl<'a> Follower<'a> {
    fn new(module: &'a Module, memory: &mut Memory, local: u32) -> Follower<'a> {
        Follower {
            shadow: Shadow::new(module, memory, local),
            ahead: None,
            statements: 0,
            is_done: false,
            turns: Vec::new(),
            members: FxHashMap::default(),
        }
    }

    /// Runs until the work-item waits or ends, or for a slice. Gives the number of statements.
    fn advance(&mut self, memory: &mut Memory, request: &Request) -> Result<u64> {
        let (local, before) = (self.shadow.local, self.statements);
        let is_released = memory.stepper.status(&memory.group, local) == Status::Released;
        match self.ahead {
            Some(Pause::Collective(node, _)) if is_released => {
                self.shadow
                    .receive(node, memory.stepper.exchanged(&memory.group, local));
                self.ahead = None;
            }
            Some(Pause::Wait) if is_released => self.ahead = None,
            // The runtime also waits at the head of some loops, which a shadow passes.
            _ => {}
        }
        while !self.is_done && self.statements - before < STATEMENTS_IN_SLICE {
            if self.ahead.is_none() {
                self.ahead = Some(self.shadow.run(memory)?);
            }
            if self.shadow.nodes.len() > request.most_nodes {
                return Err(Error::TooLong(
                    memory.past.recorded.number,
                    request.most_nodes,
                ));
            }
            let status = resume(memory, local, 1)?.0;
            self.statements += 1;
            match status {
                _ if self.statements > request.most_ticks => self.is_done = true,
                Status::AtStatement if self.ahead == Some(Pause::Statement) => self.ahead = None,
                Status::Waiting => break,
                _ => self.is_done = true,
            }
        }
        Ok(self.statements - before)
    }

    /// Before the release of a collective: notes whose values go into this work-item's result.
    fn note_members(&mut self, memory: &Memory, rounds: &[u32]) {
        let Some(Pause::Collective(node, argument)) = self.ahead else {
            return;
        };
        let (place, ty) = (self.shadow.nodes[node].place, self.shadow.nodes[node].ty);
        let block = &self.shadow.module.functions[place.function].blocks[place.block];
        let Op::Collective { team, pattern, .. } = block.insts[place.inst as usize].op else {
            return;
        };
        let Memory {
            stepper,
            group,
            launch,
            past,
            ..
        } = memory;
        let width = match team {
            Team::WorkGroup => group.item_count(),
            _ => launch.max_sub_group_size(past.recorded.sub_group_size) as u32,
        };
        let own = u64::from(self.shadow.local % width);
        let counts = |id: u64| match pattern {
            Pattern::Broadcast | Pattern::Shuffle => id == argument,
            Pattern::Reduce | Pattern::Ballot => true,
            Pattern::ClusteredReduce => id / argument.max(1) == own / argument.max(1),
            Pattern::ScanInclusive => id <= own,
            Pattern::ScanExclusive => id < own,
            Pattern::Uniform | Pattern::Block => id == own,
        };
        let first = self.shadow.local - own as u32;
        let team =
            (first..group.item_count().min(first + width)).filter(|it| counts((it - first).into()));
        let present = team.filter(|&it| stepper.stack(group, it).first() == Some(&place));
        let member = |local| Member {
            local,
            round: rounds[local as usize],
            bits: stepper.exchanged(group, local) & ty.mask(),
        };
        self.members.insert(node, present.map(member).collect());
    }
}

/// Runs a function that gives an address, as if it stood at the start of a launch's kernel, over the
/// memory that the launch left. `module` is the program's, with that function added.
pub fn address_of(
    history: &mut History,
    past: &PastLaunch,
    module: &Module,
    function: FuncId,
) -> Result<u64> {
    let launch = history
        .restore_at(past.start, past.start.next(), past.recorded.outputs())?
        .launch;
    let stepper = Stepper::new(&launch, &launch.program, &past.recorded.settings())?;
    let memory = &mut Memory::new(past, &launch, stepper, 0)?;
    let mut shadow = Shadow::new(module, memory, 0);
    // A library's code may wait before the user's begins.
    while matches!(shadow.run(memory)?, Pause::Wait | Pause::Collective(..)) {}
    shadow.restart(function);
    for _ in 0..STATEMENTS_IN_SLICE {
        if shadow.run(memory)? == Pause::End {
            let Slot { address, .. } = memory.slot(shadow.results[0].bits, 0);
            return Ok(address);
        }
    }
    Err(Error::Question("the expression takes too long".into()))
}
