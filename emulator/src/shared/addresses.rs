//! Addresses for shared allocations, each with a [margin](clstep_runtime::margin) on both sides.
//!
//! An allocation gets pages of its own, so that they can be guarded. That takes calls of the system
//! and a page of memory, so beyond a number of small ones the rest are packed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clstep_findings::Held;
use clstep_os::{self as os, OutOfMemory, Reservation};
use clstep_runtime::margin;
use parking_lot::Mutex;

use super::{Allocation, Request};
use crate::host_race;

const SMALL: u64 = 256 << 10;
const MOST_SMALL_WITH_OWN_PAGES: usize = 1024;
/// The addresses that packed allocations take from the system at once.
const PACKED_AREA: usize = 4 << 20;
/// That of the largest type.
const LEAST_ALIGNMENT: u64 = 128;

static SMALL_WITH_OWN_PAGES: AtomicUsize = AtomicUsize::new(0);

/// Addresses that nothing else is given while it lives.
pub(super) struct Area {
    reservation: Reservation,
    /// For each page of a packed one, how many allocations lie in it. Empty for any other.
    users: Mutex<Vec<u16>>,
}

/// Where the next packed allocation goes.
#[derive(Default)]
pub(super) struct Addresses {
    open: Option<(Arc<Area>, usize)>,
}

/// The place of a new allocation.
pub(super) struct Place {
    pub area: Arc<Area>,
    pub address: u64,
    pub own_pages: Option<Range<usize>>,
}

/// An allocation's hold on its memory. Once it is dropped, only the addresses are kept.
pub(crate) struct Lease {
    pub(super) area: Arc<Area>,
    pub allocation: Arc<Allocation>,
}

fn pages_around(start: usize, size: usize) -> Range<usize> {
    let page = os::page_size();
    start / page * page..(start + size).next_multiple_of(page)
}

impl Addresses {
    pub fn take(&mut self, request: &Request) -> Result<Place, OutOfMemory> {
        let size = usize::try_from(request.size).map_err(|_| OutOfMemory(request.size))?;
        let margin = margin(request.size) as usize;
        let is_small = request.size < SMALL;
        if is_small && SMALL_WITH_OWN_PAGES.load(Relaxed) >= MOST_SMALL_WITH_OWN_PAGES {
            return self.pack(
                size,
                margin,
                request.alignment.max(LEAST_ALIGNMENT) as usize,
            );
        }
        let [size, margin] = [size, margin].map(|it| it.next_multiple_of(os::page_size()));
        let area = Area::new(size + 2 * margin, 0)?;
        SMALL_WITH_OWN_PAGES.fetch_add(is_small.into(), Relaxed);
        let start = area.reservation.addresses().start + margin;
        Ok(Place {
            area,
            address: start as u64,
            own_pages: Some(start..start + size),
        })
    }

    fn pack(&mut self, size: usize, margin: usize, alignment: usize) -> Result<Place, OutOfMemory> {
        let start_after = |end: usize| (end + margin).next_multiple_of(alignment);
        self.open.take_if(|(area, end)| {
            start_after(*end) + size + margin > area.reservation.addresses().end
        });
        let (area, end) = match &mut self.open {
            Some(open) => open,
            none => {
                let area = Area::new(PACKED_AREA, PACKED_AREA / os::page_size())?;
                let start = area.reservation.addresses().start;
                none.insert((area, start))
            }
        };
        let start = start_after(*end);
        *end = start + size + margin;
        area.users.lock()[area.indices(pages_around(start, size))]
            .iter_mut()
            .for_each(|it| *it += 1);
        Ok(Place {
            area: area.clone(),
            address: start as u64,
            own_pages: None,
        })
    }
}

impl Area {
    fn new(size: usize, counted_pages: usize) -> Result<Arc<Area>, OutOfMemory> {
        Ok(Arc::new(Area {
            reservation: Reservation::new(size)?,
            users: vec![0; counted_pages].into(),
        }))
    }

    fn indices(&self, pages: Range<usize>) -> Range<usize> {
        let index = |address| (address - self.reservation.addresses().start) / os::page_size();
        index(pages.start)..index(pages.end)
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        host_race::release(self.reservation.addresses(), |_| true);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Lease { area, allocation } = self;
        if let Some(pages) = allocation.own_pages.clone() {
            SMALL_WITH_OWN_PAGES.fetch_sub((allocation.size() < SMALL).into(), Relaxed);
            host_race::release(pages.clone(), |_| true);
            area.reservation.discard(pages.clone());
            if let Some(freed) = allocation.freed.get().filter(|_| host_race::is_on()) {
                host_race::hold_pages(freed, pages, Held::Freed);
            }
            return;
        }
        let (pages, page) = (
            pages_around(allocation.address as usize, allocation.size() as usize),
            os::page_size(),
        );
        // The lock keeps a new allocation off a page until that has been discarded.
        let users = &mut area.users.lock()[area.indices(pages.clone())];
        users.iter_mut().for_each(|it| *it -= 1);
        let is_used = |count: Option<&u16>| page * usize::from(count != Some(&0));
        let start = pages.start + is_used(users.first());
        area.reservation
            .discard(start..(pages.end - is_used(users.last())).max(start));
    }
}
