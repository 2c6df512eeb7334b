//! The table of a host program's allocations, and the addresses that they have in one launch.
//!
//! A kernel can leave a pointer in memory, and a later launch can load it. So a buffer's address
//! must not depend on which parameter it is given to. The table gives each buffer a tag of its own
//! (see [`clstep_ir::address`]) for as long as it lives. A launch can reach only the tags of its own
//! arguments and variables, and the table says what became of any other.
//!
//! A launch that stands alone has no earlier one, so it needs no table and keeps the default tags.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use clstep_findings::Reason;
use clstep_ir::Space;
use clstep_ir::address::{self, Allocation, TABLE_TAGS};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{Argument, Buffer, Launch, LaunchError, View};

/// One for each host program.
#[derive(Debug, Default)]
pub struct AllocationTable(Mutex<Table>);

#[derive(Debug, Default)]
struct Table {
    tags: FxHashMap<Identity, u32>,
    /// Holding the `Weak` keeps any other buffer from getting the same identity.
    entries: BTreeMap<u32, (Identity, Weak<Buffer>)>,
    /// The copies that replayed launches use, with the tags of their originals.
    aliases: FxHashMap<Identity, (u32, Weak<Buffer>)>,
    /// How many tags have been tried. They are given in turn, so that a freed allocation's tag is
    /// used again only after every other.
    cursor: u64,
    /// The number of entries at which the dead ones are next dropped.
    next_sweep: usize,
}

/// Views with the same identity are one allocation, and pointers to them are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Identity {
    buffer: usize,
    offset: u64,
    size: u64,
}

impl Identity {
    fn of(view: &View) -> Identity {
        Identity {
            buffer: Arc::as_ptr(&view.buffer).addr(),
            offset: view.offset,
            size: view.size,
        }
    }
}

impl AllocationTable {
    /// The tag of an allocation, which gets one when it is first asked for.
    pub(crate) fn tag(&self, view: &View) -> Result<u32, LaunchError> {
        let (table, identity) = (&mut *self.0.lock(), Identity::of(view));
        let alias = table.aliases.get(&identity).map(|(tag, _)| tag);
        if let Some(&tag) = alias.or(table.tags.get(&identity)) {
            return Ok(tag);
        }
        if table.entries.len() >= table.next_sweep {
            table.sweep();
        }
        if table.entries.len() == TABLE_TAGS.len() {
            return Err(LaunchError::TooLarge(format!(
                "kernels have taken the addresses of {} buffers that are all still alive, \
                 which is the limit",
                TABLE_TAGS.len()
            )));
        }
        let tag = loop {
            let tag = TABLE_TAGS.start + (table.cursor % TABLE_TAGS.len() as u64) as u32;
            table.cursor += 1;
            if !table.entries.contains_key(&tag) {
                break tag;
            }
        };
        table.tags.insert(identity, tag);
        table
            .entries
            .insert(tag, (identity, Arc::downgrade(&view.buffer)));
        Ok(tag)
    }

    fn alias(&self, view: &View, tag: u32) {
        let aliases = &mut self.0.lock().aliases;
        if aliases.len() == aliases.capacity() {
            aliases.retain(|_, (_, buffer)| buffer.strong_count() > 0);
            aliases.reserve(aliases.len());
        }
        aliases.insert(Identity::of(view), (tag, Arc::downgrade(&view.buffer)));
    }

    /// Why a launch cannot reach a tag that is not among its own.
    pub(crate) fn reason(&self, tag: u32) -> Reason {
        let table = self.0.lock();
        let was_given =
            TABLE_TAGS.contains(&tag) && u64::from(tag - TABLE_TAGS.start) < table.cursor;
        match table.entries.get(&tag) {
            Some((_, buffer)) if buffer.strong_count() > 0 => Reason::Unbound,
            _ if was_given => Reason::Freed,
            _ => Reason::Wild,
        }
    }
}

impl Table {
    fn sweep(&mut self) {
        self.entries
            .retain(|_, (_, buffer)| buffer.strong_count() > 0);
        self.tags.retain(|_, tag| self.entries.contains_key(tag));
        self.next_sweep = (2 * self.entries.len()).clamp(64, TABLE_TAGS.len());
    }
}

/// The tag that each allocation has in one launch.
#[derive(Debug, Default)]
pub(crate) struct Tags(BTreeMap<Allocation, u32>);

impl Tags {
    pub fn of(launch: &Launch) -> Result<Tags, LaunchError> {
        let (module, program) = (launch.module(), &launch.program);
        let (mut tags, mut defaults) = (BTreeMap::new(), FxHashMap::default());
        for (index, arg) in (0..).zip(&launch.args) {
            let allocation = Allocation::Parameter(index);
            let space = clstep_passes::space_of(module, launch.kernel, allocation);
            let tag = match (arg, program.table()) {
                (Argument::Null, _) => Allocation::Null.number(),
                (Argument::Buffer(view), _) if view.address.is_some() => continue,
                (Argument::Buffer(view), Some(table)) => table.tag(view)?,
                // A kernel may compare its arguments to see whether it works in place.
                (Argument::Buffer(view), None) => *defaults
                    .entry((Identity::of(view), space))
                    .or_insert(allocation.number()),
                (Argument::Local(_), Some(table)) => {
                    let owner = program.owner_of_local(Some(launch.kernel), allocation);
                    table.tag(&owner.expect("a program with a table has one"))?
                }
                _ => continue,
            };
            tags.insert(allocation, tag);
        }
        for (variable, _) in module
            .variables
            .iter()
            .filter(|(_, it)| it.space != Space::Private)
        {
            tags.insert(Allocation::Variable(variable), program.tag(variable)?);
        }
        Ok(Tags(tags))
    }

    pub fn get(&self, allocation: Allocation) -> u32 {
        self.0
            .get(&allocation)
            .copied()
            .unwrap_or(allocation.number())
    }
}

impl Launch {
    /// What the table knows each of its allocations by.
    fn owners(&self) -> impl Iterator<Item = View> {
        let program = &self.program;
        let args = (0..).zip(&self.args).filter_map(|(index, arg)| match arg {
            Argument::Buffer(view) if view.address.is_none() => Some(view.clone()),
            Argument::Local(_) => {
                program.owner_of_local(Some(self.kernel), Allocation::Parameter(index))
            }
            _ => None,
        });
        let variables = self.module().variables.iter();
        let variables = variables.filter(|(_, it)| !it.name.is_empty());
        args.chain(variables.filter_map(|(id, _)| program.owner_of_variable(id)))
    }

    /// The tags of its buffers, its local memory and its named variables. There are none unless it is
    /// a host program's.
    pub fn tags(&self) -> Result<Vec<u32>, LaunchError> {
        let tables = self.program.table().into_iter();
        let tags = tables.flat_map(|table| self.owners().map(|owner| table.tag(&owner)));
        tags.collect()
    }

    /// Takes the [tags](Launch::tags) of the launch that it is a copy of, so that the pointers in its
    /// buffers mean the same.
    pub fn adopt_tags(&self, tags: &[u32]) {
        if let Some(table) = self.program.table() {
            let owners = self.owners().zip(tags);
            owners.for_each(|(owner, &tag)| table.alias(&owner, tag));
        }
    }

    /// The pointer to the start of an allocation that the kernel sees.
    pub fn addresses(&self) -> Result<impl Fn(Allocation) -> u64 + use<>, LaunchError> {
        let tags = Tags::of(self)?;
        let launch = self.clone();
        Ok(move |allocation| {
            let shared = match allocation {
                Allocation::Shared(index) => launch.shared.get(index).map(|it| it.address),
                _ => launch.view_of(allocation).and_then(|view| view.address),
            };
            shared.unwrap_or_else(|| address::base_of(tags.get(allocation)))
        })
    }

    /// The address with its allocation's number in place of its tag, so that [`address::split`] names
    /// that allocation. A [`Stepper`](crate::stepping::Stepper) takes either form.
    pub fn by_number(&self, pointer: u64) -> u64 {
        if let Some(shared) = self.shared.by_number(pointer) {
            return shared;
        }
        let (tag, offset) = address::tag_and_offset(pointer);
        let tags = TABLE_TAGS.contains(&tag).then(|| Tags::of(self).ok());
        let mut all = tags.flatten().into_iter().flat_map(|tags| tags.0);
        let found = all.find(|&(_, known)| known == tag);
        found.map_or(pointer, |(allocation, _)| {
            allocation.base().wrapping_add_signed(offset)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_view() -> View {
        View::whole(Buffer::uninitialized(4).unwrap())
    }

    #[test]
    fn a_tag_lasts_as_long_as_its_buffer_and_is_the_last_to_be_used_again() {
        let (table, kept, dropped) = (AllocationTable::default(), new_view(), new_view());
        let tag = |view: &View| table.tag(view).unwrap();
        let (kept_tag, dropped_tag) = (tag(&kept), tag(&dropped));
        drop(dropped);
        for _ in 2..TABLE_TAGS.len() {
            assert!(![kept_tag, dropped_tag].contains(&tag(&new_view())));
        }
        assert_eq!(table.reason(kept_tag), Reason::Unbound);
        assert_eq!(table.reason(dropped_tag), Reason::Freed);
        assert_eq!(table.reason(TABLE_TAGS.end), Reason::Wild);
        assert_eq!((tag(&new_view()), tag(&kept)), (dropped_tag, kept_tag));
    }

    #[test]
    fn a_full_table_refuses_until_a_buffer_is_freed() {
        let (table, whole) = (AllocationTable::default(), new_view());
        for size in 0..TABLE_TAGS.len() as u64 {
            table
                .tag(&View {
                    size,
                    ..whole.clone()
                })
                .unwrap();
        }
        let other = new_view();
        assert!(matches!(table.tag(&other), Err(LaunchError::TooLarge(_))));
        drop(whole);
        assert!(table.tag(&other).is_ok());
    }
}
