//! Which addresses are shared memory, so that a copy's direction is known.

use std::collections::BTreeMap;

use clstep_host::trace::Transfer;
use parking_lot::Mutex;

use super::Arguments;

/// The size of each allocation, by its address.
static SIZES: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// Takes note of a call that has succeeded.
pub fn note(name: &str, arguments: Arguments, result: usize) {
    let amount = |name| {
        arguments
            .iter()
            .find(|it| it.0 == name)
            .map_or(0, |it| it.1.amount())
    };
    match name {
        "clSVMAlloc"
        | "clHostMemAllocINTEL"
        | "clDeviceMemAllocINTEL"
        | "clSharedMemAllocINTEL"
            if result != 0 =>
        {
            SIZES.lock().insert(result as u64, amount("size"));
        }
        "clSVMFree" | "clMemFreeINTEL" | "clMemBlockingFreeINTEL" => {
            _ = SIZES.lock().remove(&amount("ptr"))
        }
        _ => {}
    }
}

pub fn transfer(target: u64, source: u64) -> Transfer {
    let is_shared = |address: u64| {
        let sizes = SIZES.lock();
        sizes
            .range(..=address)
            .next_back()
            .is_some_and(|(start, size)| address - start < *size)
    };
    match [target, source].map(is_shared) {
        [true, false] => Transfer::ToDevice,
        [false, _] => Transfer::ToHost,
        [true, true] => Transfer::WithinDevice,
    }
}
