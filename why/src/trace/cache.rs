//! Makes traces on demand, and keeps the latest within a bound.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use clstep_history::{History, Moment};
use clstep_runtime::Program;
use rustc_hash::FxHashMap;

use super::group::{self, Request};
use super::{Item, Node, Trace};
use crate::Result;
use crate::launch::PastLaunch;

/// A work-item's peers are up to this many of its group, and its twins in this many other groups.
const PEERS_IN_GROUP: u32 = 20;
const OTHER_GROUPS: u64 = 10;
/// There are fewer where their traces would pass this many nodes, or their groups this many statements.
const NODES_OF_PEERS: usize = 4 << 20;
const STATEMENTS_OF_PEERS: u64 = 200 << 20;
/// The traces that are kept have at most this many nodes, unless there are only two.
const KEPT_NODES: usize = 1 << 20;
const KEPT_PEERS: usize = 2;

pub struct Traces<'a> {
    pub history: &'a mut History,
    /// A program's number in the log, and the form of it that a debugger steps.
    pub stepped: Option<(u64, Arc<Program>)>,
    /// A work-item that the debugger has halted, and after how many ticks.
    pub halted: Option<(Item, u64)>,
    launches: FxHashMap<Moment, Rc<PastLaunch>>,
    kept: FxHashMap<Item, Rc<Trace>>,
    oldest_first: VecDeque<Item>,
    kept_nodes: usize,
    peers: VecDeque<(Item, Rc<[Trace]>)>,
}

impl<'a> Traces<'a> {
    pub fn new(history: &'a mut History) -> Traces<'a> {
        Traces {
            history,
            stepped: None,
            halted: None,
            launches: FxHashMap::default(),
            kept: FxHashMap::default(),
            oldest_first: VecDeque::new(),
            kept_nodes: 0,
            peers: VecDeque::new(),
        }
    }

    pub fn launch(&mut self, start: Moment) -> Result<Rc<PastLaunch>> {
        if let Some(known) = self.launches.get(&start) {
            return Ok(known.clone());
        }
        let mut launch = PastLaunch::new(self.history, start)?;
        if let Some((_, program)) = self
            .stepped
            .as_ref()
            .filter(|it| it.0 == launch.recorded.kernel_id().0)
        {
            launch.program = program.clone();
        }
        Ok(self.launches.entry(start).or_insert(launch.into()).clone())
    }

    pub fn get(&mut self, item: Item) -> Result<Rc<Trace>> {
        if let Some(kept) = self.kept.get(&item) {
            return Ok(kept.clone());
        }
        while self.kept_nodes > KEPT_NODES && self.kept.len() > 1 {
            let oldest = self
                .oldest_first
                .pop_front()
                .and_then(|it| self.kept.remove(&it));
            self.kept_nodes -= oldest.map_or(0, |it| it.nodes.len());
        }
        let launch = self.launch(item.start)?;
        let request = Request {
            ordinal: item.ordinal,
            locals: &[item.local],
            most_ticks: self
                .halted
                .filter(|it| it.0 == item)
                .map_or(u64::MAX, |it| it.1),
            most_nodes: (self.history.memory_limit() / 2 / size_of::<Node>() as u64)
                .clamp(1 << 16, 1 << 31) as usize,
        };
        let trace = Rc::new(group::replay(self.history, &launch, &request)?.remove(0));
        self.kept_nodes += trace.nodes.len();
        self.oldest_first.push_back(item);
        self.kept.insert(item, trace.clone());
        Ok(trace)
    }

    /// Work-items to compare one with.
    pub fn peers(&mut self, of: &Trace) -> Result<Rc<[Trace]>> {
        if let Some((_, kept)) = self.peers.iter().find(|it| it.0 == of.item) {
            return Ok(kept.clone());
        }
        let (range, own) = (&of.launch.recorded.range, of.item);
        let affordable = (NODES_OF_PEERS / of.nodes.len().max(1)) as u64;
        let others = OTHER_GROUPS
            .min(affordable / 3)
            .min(STATEMENTS_OF_PEERS / of.effort.max(1));
        let others: Vec<u64> = spread(range.group_count(), others)
            .filter(|&it| it != own.ordinal)
            .collect();
        let size: u64 = range.group_size(range.group_id(of.group)).iter().product();
        let wanted = u64::from(PEERS_IN_GROUP).min(affordable - others.len() as u64);
        let locals: Vec<u32> = spread(size, wanted)
            .map(|it| it as u32)
            .filter(|&it| it != own.local)
            .collect();

        let twins = others
            .into_iter()
            .map(|ordinal| (ordinal, std::slice::from_ref(&own.local)));
        // Work-items that do far more are no peers.
        let most_nodes = (4 * of.nodes.len()).max(NODES_OF_PEERS / PEERS_IN_GROUP as usize);
        let request = |(ordinal, locals)| Request {
            ordinal,
            locals,
            most_ticks: u64::MAX,
            most_nodes,
        };
        let requests: Vec<_> = [(own.ordinal, &locals[..])]
            .into_iter()
            .chain(twins)
            .map(request)
            .collect();
        let peers = group::sample(self.history, &of.launch, &requests)?;
        self.peers.truncate(KEPT_PEERS - 1);
        self.peers.push_front((own, peers.into()));
        Ok(self.peers[0].1.clone())
    }
}

/// Up to `wanted` numbers below `count`, one from each of as many equal parts. Their places in the
/// parts differ, or they might all lie in one column of a grid.
pub fn spread(count: u64, wanted: u64) -> impl Iterator<Item = u64> {
    let parts = wanted.min(count);
    (0..parts).map(move |part| {
        let [start, end] = [part, part + 1].map(|it| it * count / parts);
        start + (part * 0x9e37 + 1) % (end - start)
    })
}
