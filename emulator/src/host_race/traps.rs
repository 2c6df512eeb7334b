//! What happens when the host touches a guarded page: a finding, and then the access goes ahead.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clstep_findings::{Actor, Held, HostFault, Misuse};
use clstep_os::{CodeOwner, Trap};
use parking_lot::Mutex;

use super::STATE;
use crate::emulator;
use crate::site::{Addresses, Site};
use crate::storage::shared;

/// Traps within the allocator or within clstep, where a report could wait for ever for a lock that
/// the thread holds itself.
static DEFERRED: Mutex<[Option<(Trap, Addresses)>; 8]> = Mutex::new([None; 8]);
static HAS_DEFERRED: AtomicBool = AtomicBool::new(false);

pub(super) fn on_trap(trap: Trap) {
    let addresses = Addresses::capture();
    let may_hold_lock = |(_, owner)| matches!(owner, CodeOwner::Own | CodeOwner::Allocator);
    // A callback runs within clstep too, but with the program's frames on top and no lock held.
    let mut innermost = addresses
        .callers()
        .take_while(|it| it.1 != CodeOwner::Program);
    let is_allocating = addresses.callers().any(|it| it.1 == CodeOwner::Allocator);
    if is_allocating || innermost.any(may_hold_lock) {
        if let Some(mut deferred) = DEFERRED.try_lock()
            && let Some(free) = deferred.iter_mut().find(|it| it.is_none())
        {
            *free = Some((trap, addresses));
            HAS_DEFERRED.store(true, Relaxed);
        }
        return;
    }
    let site = Site::python().unwrap_or_else(|| Site::Native(addresses.into()));
    // A handler's stack is too small for reading debug information.
    std::thread::scope(|scope| {
        let spawned = std::thread::Builder::new().spawn_scoped(scope, || report(trap, site, true));
        drop(spawned.map(|thread| thread.join()));
    });
}

/// Reports the traps that had to wait. To be called where the thread holds no lock.
pub fn report_deferred() {
    if HAS_DEFERRED.load(Relaxed) && HAS_DEFERRED.swap(false, Relaxed) {
        let deferred = std::mem::take(&mut *DEFERRED.lock());
        for (trap, addresses) in deferred.into_iter().flatten() {
            report(trap, Site::Native(addresses.into()), false);
        }
    }
}

/// `is_pending` tells whether the access is still to be made.
fn report(Trap { address, is_write }: Trap, site: Site, is_pending: bool) {
    let mut state = STATE.lock();
    let Some(mut hold) = state.holds.take_at(address) else {
        return;
    };
    let (memory, earlier, storage) = (hold.memory, hold.command.clone(), hold.storage.upgrade());
    if !is_pending {
        // The memory may have been freed since.
        hold.drop_data();
    }
    hold.end();
    drop(state);
    if matches!(
        memory,
        Held::Coarse | Held::Device | Held::Freed | Held::Awaited
    ) {
        return shared::report_trap(
            Trap { address, is_write },
            site,
            memory,
            &earlier,
            is_pending,
        );
    }
    if memory == Held::Outdated {
        match storage {
            // That is no fault if a command then passes it on to the buffer.
            Some(storage) if is_write => return storage.note_host_write(address, site),
            Some(storage) if is_pending => storage.refresh_array(),
            _ => {}
        }
    }
    emulator().report_host(HostFault {
        misuse: Misuse::Touched { memory, is_write },
        actor: Actor {
            stack: site.frames(),
            ..Actor::default()
        },
        earlier: Some(earlier.actor()),
        shared: None,
    });
}
