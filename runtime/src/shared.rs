//! The shared memory that one launch has come to: allocations whose addresses the host knows.
//!
//! A launch may reach any of them, and a program may have millions. So an allocation is looked up
//! only when the launch meets one of its addresses, and is counted from then on as
//! [`Allocation::Shared`]. Those that the arguments point to come first.
//!
//! A pointer may stray from its allocation and come back. It keeps its allocation while the kernel
//! holds it, and in memory as long as it stays within the allocation's [margin](margin).

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use clstep_findings::{Lifetime, SharedExtent};
use clstep_ir::TypeId;
use clstep_ir::address::{self, Allocation};
use clstep_passes::Given;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::{Argument, Launch, View};

/// Further addresses in the arguments are looked up like those in memory.
const MOST_GIVEN_IN_VALUES: usize = 64;
/// No two buffers share one of the race check's lines.
const ROW_ALIGNMENT: u64 = 128;

#[derive(Clone, Debug)]
pub struct SharedAllocation {
    /// An identifier, such as `shared3`.
    pub name: Arc<str>,
    /// That of the view's first byte.
    pub address: u64,
    pub view: View,
    /// Its view then has the size that it had, and no bytes.
    pub is_freed: bool,
}

/// All shared allocations of a program. Their margins do not overlap.
pub trait AddressSpace: Send + Sync {
    /// The allocation that holds an address, or has it in its margin. A launch is given each once.
    fn reach(&self, address: u64) -> Option<SharedAllocation>;

    /// Whether any may have bytes that nothing has written.
    fn may_be_unwritten(&self) -> bool;

    /// For the words of a finding.
    fn lifetime(&self, address: u64) -> Lifetime;
}

/// How many addresses on each side of an allocation count as its own, if no other has them.
pub fn margin(size: u64) -> u64 {
    size.next_multiple_of(64).clamp(64, 16 << 20)
}

/// Clones of a launch have the same one.
#[derive(Clone, Default)]
pub struct Shared(Option<Arc<Reach>>);

struct Reach {
    /// `None` if the table has all that there is.
    space: Option<Arc<dyn AddressSpace>>,
    /// Each with its address.
    given: Vec<(Given, u64)>,
    /// How many allocations those point to.
    given_count: u32,
    has_tagged: bool,
    table: RwLock<Table>,
}

type Listener = Box<dyn Fn(&SharedAllocation) + Send + Sync>;

#[derive(Default)]
struct Table {
    entries: Vec<Entry>,
    /// By the first address that each has.
    indices: BTreeMap<u64, u32>,
    /// By the address of a root buffer: the first that lies in it, and its place in the row.
    firsts: FxHashMap<usize, (u32, u64)>,
    /// The length of a row of all those buffers.
    row: u64,
    listener: Option<Listener>,
}

#[derive(Clone)]
struct Entry {
    allocation: SharedAllocation,
    addresses: RangeInclusive<u64>,
}

impl Table {
    fn find(&self, address: u64) -> Option<(u32, RangeInclusive<u64>)> {
        let (_, &index) = self.indices.range(..=address).next_back()?;
        let addresses = &self.entries[index as usize].addresses;
        addresses
            .contains(&address)
            .then(|| (index, addresses.clone()))
    }

    fn add(&mut self, entry: Entry) {
        let index = self.entries.len() as u32;
        self.indices.insert(*entry.addresses.start(), index);
        let buffer = &entry.allocation.view.buffer;
        self.firsts
            .entry(Arc::as_ptr(buffer).addr())
            .or_insert_with(|| {
                let start = self.row;
                self.row += buffer.size().next_multiple_of(ROW_ALIGNMENT);
                (index, start)
            });
        self.listener
            .iter()
            .for_each(|listener| listener(&entry.allocation));
        self.entries.push(entry);
    }

    fn reach(
        &mut self,
        address: u64,
        find: impl FnOnce(u64) -> Option<Entry>,
    ) -> Option<(u32, RangeInclusive<u64>)> {
        self.find(address).or_else(|| {
            self.add(find(address)?);
            self.find(address)
        })
    }
}

impl Entry {
    fn of(allocation: SharedAllocation) -> Entry {
        let (start, margin) = (allocation.address, margin(allocation.view.size));
        // Small numbers stay null pointers, however low an allocation lies.
        let first = start - margin.min(start / 2);
        let addresses = first..=allocation.end().saturating_add(margin - 1);
        Entry {
            allocation,
            addresses,
        }
    }
}

impl SharedAllocation {
    fn end(&self) -> u64 {
        self.address.saturating_add(self.view.size)
    }
}

/// Sorts allocations, and shares out the addresses that several have. One that lies within another
/// gets none, and is left out.
fn partition(mut all: Vec<SharedAllocation>) -> Vec<Entry> {
    all.retain(|it| it.address != 0);
    all.sort_by_key(|it| (it.address, !it.view.size));
    let mut entries = Vec::<Entry>::with_capacity(all.len());
    for mut entry in all.into_iter().map(Entry::of) {
        if let Some(last) = entries.last_mut() {
            let (end, start) = (last.allocation.end(), entry.allocation.address);
            if entry.allocation.end() <= end || start == last.allocation.address {
                continue;
            }
            if last.addresses.end() >= entry.addresses.start() {
                let middle = end.min(start) + start.saturating_sub(end).div_ceil(2);
                let border = middle.clamp(
                    *entry.addresses.start(),
                    last.addresses.end().saturating_add(1),
                );
                last.addresses = *last.addresses.start()..=border - 1;
                entry.addresses = border..=*entry.addresses.end();
            }
        }
        entries.push(entry);
    }
    entries
}

impl Launch {
    /// Lets it reach these allocations, at any addresses. Its arguments must not change afterwards.
    /// They keep their order, but that those to which the arguments point come first.
    pub fn with_allocations(mut self, all: Vec<SharedAllocation>) -> Launch {
        let order: Vec<u64> = all.iter().map(|it| it.address).collect();
        let entries = partition(all);
        let find = |address: u64| {
            let at = entries.partition_point(|it| *it.addresses.end() < address);
            entries
                .get(at)
                .filter(|it| it.addresses.contains(&address))
                .cloned()
        };
        let mut reach = Reach::of(&self, find);
        for address in order {
            reach.table.get_mut().reach(address, find);
        }
        reach.has_tagged = entries.iter().any(|it| {
            *it.addresses.start() < address::TAGGED.end
                && address::TAGGED.start <= *it.addresses.end()
        });
        self.shared =
            Shared((!entries.is_empty() || !reach.given.is_empty()).then(|| reach.into()));
        self
    }

    /// Likewise for the allocations of this process, which are looked up when they are needed.
    pub fn with_address_space(mut self, space: Arc<dyn AddressSpace>) -> Launch {
        let reach = Reach::of(&self, |address| space.reach(address).map(Entry::of));
        self.shared = Shared(Some(Arc::new(Reach {
            space: Some(space),
            ..reach
        })));
        self
    }

    /// The bytes of an argument's buffer or image, or of a shared allocation that is not freed.
    pub fn view_of(&self, allocation: Allocation) -> Option<View> {
        match allocation {
            Allocation::Parameter(index) => self.args.get(index as usize)?.view().cloned(),
            Allocation::Shared(index) => {
                let found = self.shared.get(index)?;
                (!found.is_freed).then_some(found.view)
            }
            _ => None,
        }
    }

    /// What the kernel calls a shared allocation, and the type of its elements if that is known.
    pub fn shared_name(&self, index: u32) -> Option<(String, Option<TypeId>)> {
        let allocation = self.shared.get(index)?;
        let (mut name, mut element) = (allocation.name.to_string(), None);
        for (own, ty, offset) in self.pointers_to(index, allocation.address).rev() {
            if offset == 0 && !own.is_empty() {
                (name, element) = (own, ty);
            } else if element.is_none() && name == *allocation.name {
                element = ty.filter(|&ty| offset % self.module().types.size(ty) as i64 == 0);
            }
        }
        Some((name, element))
    }

    /// Each name of a shared allocation that the launch has come to, with the bytes that it stands
    /// for and their type: first the pointers among the arguments, and then the allocations' own.
    pub fn named_shared(&self) -> impl Iterator<Item = (String, View, Option<TypeId>)> {
        let live = |index: u32| self.shared.get(index).filter(|it| !it.is_freed);
        let given = self.shared.given().iter().filter(|(it, _)| it.at.is_some());
        let pointers = given.filter_map(move |&(given, address)| {
            let (name, element) = given.declaration(self.module(), self.kernel())?;
            let SharedAllocation {
                address: start,
                mut view,
                ..
            } = live(given.target?)?;
            let skipped = address.checked_sub(start)?;
            (view.size, view.offset) = (view.size.checked_sub(skipped)?, view.offset + skipped);
            Some((name, view, element))
        });
        pointers.chain((0..self.shared.count()).filter_map(move |index| {
            let allocation = live(index)?;
            Some((
                allocation.name.to_string(),
                allocation.view,
                self.shared_name(index)?.1,
            ))
        }))
    }

    /// The arguments that point to a shared allocation: their names, pointees and offsets.
    fn pointers_to(
        &self,
        index: u32,
        start: u64,
    ) -> impl DoubleEndedIterator<Item = (String, Option<TypeId>, i64)> {
        let given = self.shared.given().iter();
        given
            .filter(move |(it, _)| it.target == Some(index))
            .filter_map(move |&(given, address)| {
                let (name, element) = given.declaration(self.module(), self.kernel())?;
                Some((name, element, address.wrapping_sub(start) as i64))
            })
    }

    pub(crate) fn shared_extent(&self, index: u32) -> Option<SharedExtent> {
        let (allocation, (name, element)) = (self.shared.get(index)?, self.shared_name(index)?);
        let pointers = self.pointers_to(index, allocation.address);
        let pointers = pointers.filter(|(name, _, offset)| *offset != 0 && !name.is_empty());
        let space = self.shared.0.as_ref()?.space.as_ref();
        Some(SharedExtent {
            name,
            own_name: allocation.name,
            element,
            size: allocation.view.size,
            pointers: pointers.map(|(name, _, offset)| (name, offset)).collect(),
            lifetime: space
                .map(|it| it.lifetime(allocation.address))
                .unwrap_or_default(),
        })
    }

    /// The first argument with the same root buffer as a shared allocation, or else the first such
    /// allocation, which may be itself.
    pub(crate) fn first_alias_of_shared(&self, index: u32) -> Option<Allocation> {
        let table = self.shared.0.as_ref()?.table.read();
        let buffer = &table.entries.get(index as usize)?.allocation.view.buffer;
        let has_it = |arg: &Argument| arg.view().is_some_and(|it| Arc::ptr_eq(&it.buffer, buffer));
        Some(match self.args.iter().position(has_it) {
            Some(index) => Allocation::Parameter(index as u32),
            None => Allocation::Shared(table.firsts[&Arc::as_ptr(buffer).addr()].0),
        })
    }
}

impl Reach {
    fn of(launch: &Launch, find: impl Fn(u64) -> Option<Entry>) -> Reach {
        let (mut table, mut given, mut room) = (Table::default(), Vec::new(), MOST_GIVEN_IN_VALUES);
        let mut look_up = |parameter, at, address: u64| {
            let target = table.reach(address, &find).map(|(index, _)| index);
            let start = target.map_or(0, |index| table.entries[index as usize].allocation.address);
            let low_zeros = match address.wrapping_sub(start) {
                0 => u64::BITS,
                offset => offset.trailing_zeros().min(Given::MOST_LOW_ZEROS),
            };
            (
                Given {
                    parameter,
                    at,
                    target,
                    low_zeros,
                },
                address,
            )
        };
        for (parameter, arg) in (0..).zip(&launch.args) {
            match arg {
                Argument::Buffer(View {
                    address: Some(address),
                    ..
                }) => {
                    given.push(look_up(parameter, None, *address));
                }
                Argument::Value(bytes) => {
                    let words = (0..).step_by(8).zip(bytes.as_chunks().0);
                    let words = words
                        .map(|(at, &word)| look_up(parameter, Some(at), u64::from_le_bytes(word)));
                    let before = given.len();
                    given.extend(words.filter(|(it, _)| it.target.is_some()).take(room));
                    room -= given.len() - before;
                }
                _ => {}
            }
        }
        let given_count = table.entries.len() as u32;
        Reach {
            space: None,
            given,
            given_count,
            has_tagged: false,
            table: table.into(),
        }
    }
}

impl Shared {
    /// Whether the launch can reach any shared memory.
    pub fn is_reachable(&self) -> bool {
        self.0.is_some()
    }

    /// How many allocations it has come to.
    pub fn count(&self) -> u32 {
        self.0
            .as_ref()
            .map_or(0, |it| it.table.read().entries.len() as u32)
    }

    pub fn get(&self, index: u32) -> Option<SharedAllocation> {
        let table = self.0.as_ref()?.table.read();
        Some(table.entries.get(index as usize)?.allocation.clone())
    }

    pub fn all(&self) -> Vec<SharedAllocation> {
        (0..self.count())
            .filter_map(|index| self.get(index))
            .collect()
    }

    /// The index of the allocation that a pointer parameter points to.
    pub fn target_of(&self, parameter: u32) -> Option<u32> {
        let mut given = self.given().iter().map(|(given, _)| given);
        given
            .find(|it| it.parameter == parameter && it.at.is_none())?
            .target
    }

    /// Has `listener` told of each allocation that is reached from now on, in order.
    pub fn listen(&self, listener: impl Fn(&SharedAllocation) + Send + Sync + 'static) {
        if let Some(reach) = &self.0 {
            reach.table.write().listener = Some(Box::new(listener));
        }
    }

    /// The allocations so far and no others, each with the view that `change` leaves it.
    pub fn with_views(&self, mut change: impl FnMut(u32, &mut View)) -> Shared {
        let Some(reach) = &self.0 else {
            return Shared(None);
        };
        let (entries, mut table) = (reach.table.read().entries.clone(), Table::default());
        for (index, mut entry) in (0..).zip(entries) {
            if !entry.allocation.is_freed {
                change(index, &mut entry.allocation.view);
            }
            table.add(entry);
        }
        let (given, table) = (reach.given.clone(), table.into());
        Shared(Some(Arc::new(Reach {
            space: None,
            given,
            table,
            ..**reach
        })))
    }

    /// The index of an address's allocation, and all addresses that it has.
    pub(crate) fn locate(&self, address: u64) -> Option<(u32, RangeInclusive<u64>)> {
        self.known(address).or_else(|| {
            let reach = self.0.as_ref()?;
            let space = reach
                .space
                .as_ref()
                .filter(|_| address < address::TAGGED.start)?;
            reach
                .table
                .write()
                .reach(address, |address| space.reach(address).map(Entry::of))
        })
    }

    /// Likewise, but only among those that it has come to.
    pub(crate) fn known(&self, address: u64) -> Option<(u32, RangeInclusive<u64>)> {
        self.0.as_ref()?.table.read().find(address)
    }

    /// An address with its allocation's number in place of its start, if it is a shared one.
    pub fn by_number(&self, address: u64) -> Option<u64> {
        let (index, _) = self.locate(address)?;
        let offset = address.wrapping_sub(self.get(index)?.address);
        Some(match index < address::MAX_DEBUGGED_SHARED {
            true => Allocation::Shared(index).base().wrapping_add(offset),
            false => 0,
        })
    }

    /// Where an allocation would start if the root buffers of all lay in a row.
    pub(crate) fn place_in_row(&self, index: u32) -> Option<u64> {
        let table = self.0.as_ref()?.table.read();
        let view = &table.entries.get(index as usize)?.allocation.view;
        Some(table.firsts[&Arc::as_ptr(&view.buffer).addr()].1 + view.offset)
    }

    pub(crate) fn given(&self) -> &[(Given, u64)] {
        self.0.as_ref().map_or(&[], |it| &it.given)
    }

    pub(crate) fn given_count(&self) -> u32 {
        self.0.as_ref().map_or(0, |it| it.given_count)
    }

    /// Whether an allocation lies at addresses that have a tag of ours.
    pub(crate) fn has_tagged(&self) -> bool {
        self.0.as_ref().is_some_and(|it| it.has_tagged)
    }

    pub(crate) fn may_be_unwritten(&self) -> bool {
        self.0.as_ref().is_some_and(|reach| match &reach.space {
            Some(space) => space.may_be_unwritten(),
            None => reach
                .table
                .read()
                .entries
                .iter()
                .any(|it| !it.allocation.view.buffer.is_written()),
        })
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} shared allocations", self.count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Buffer;

    fn addresses(all: &[(u64, u64)]) -> Vec<RangeInclusive<u64>> {
        let allocation = |&(address, size): &(u64, u64)| SharedAllocation {
            name: "any".into(),
            address,
            view: View::whole(Buffer::uninitialized(size).unwrap()),
            is_freed: false,
        };
        let entries = partition(all.iter().map(allocation).collect());
        entries.into_iter().map(|it| it.addresses).collect()
    }

    #[test]
    fn neighbours_share_out_the_gap_between_them() {
        assert_eq!(
            addresses(&[(1000, 8), (2000, 8)]),
            [936..=1071, 1936..=2071]
        );
        assert_eq!(
            addresses(&[(1016, 8), (1000, 8)]),
            [936..=1011, 1012..=1087]
        );
        assert_eq!(
            addresses(&[(1000, 8), (1008, 8)]),
            [936..=1007, 1008..=1079]
        );
    }

    #[test]
    fn an_address_that_several_hold_goes_to_the_one_that_ends_last() {
        let all = [(1000, 32), (1008, 8), (1016, 32)];
        assert_eq!(addresses(&all), [936..=1015, 1016..=1111]);
    }

    #[test]
    fn margins_stop_at_both_ends_of_the_addresses() {
        let all = [(16, 8), (u64::MAX - 15, 16)];
        assert_eq!(addresses(&all), [8..=87, u64::MAX - 79..=u64::MAX]);
    }
}
