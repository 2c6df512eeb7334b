//! How a launch uses storages: those of its arguments, and the shared memory that it comes to.

use std::sync::Arc;

use clstep_runtime::Launch;

use super::{Storage, lent};
use crate::host_race::{self, Access, Extent, RecordedLaunch, Saved};
use crate::shared::Reach;
use crate::{Command, emulator};

/// Each with its position among the launch's memories.
type Storages = Vec<(usize, Arc<Storage>)>;

impl Storage {
    /// Runs a launch with `run`, once it can reach shared memory. `storages` are those of the
    /// arguments with these indices.
    pub fn launch<T>(
        command: &Arc<Command>,
        launch: Launch,
        storages: &[(usize, &Arc<Storage>)],
        run: impl FnOnce(&Launch) -> T,
    ) -> T {
        let has_address = |index: usize| {
            launch.args[index]
                .view()
                .is_some_and(|it| it.address.is_some())
        };
        let buffers = storages.iter().filter(|it| !has_address(it.0));
        let buffers: Storages = buffers
            .map(|&(index, storage)| (index, storage.clone()))
            .collect();
        let Some(reach) = Reach::new(command, &launch) else {
            return with_storages(command, &launch, buffers, run);
        };
        let launch = &launch.with_address_space(reach.clone());
        let given = reach.storages(launch);
        let watched = given
            .iter()
            .filter(|_| command.is_sampled() && !launch.program.has_atomics(launch.kernel));
        let watched: Vec<_> = watched
            .map(|(_, storage)| (storage, storage.watch(command)))
            .collect();

        // Races are looked for before the launch can overwrite what steers an earlier one, unless
        // only its run shows which memory it uses. Finding that out takes a compilation, which is
        // spared while no other command can run beside it.
        let is_known = || command.call.is_concurrent && launch.follows_pointers() == [false; 2];
        let result = match !host_race::is_on() || is_known() {
            true => with_storages(command, launch, [buffers, given.clone()].concat(), run),
            false => following_pointers(command, launch, &reach, buffers, run),
        };
        if crate::recording::recorder().is_some() {
            for (_, storage) in reach.storages(launch) {
                storage.note_recorded(0..storage.buffer.size());
            }
        }
        for (storage, before) in watched {
            storage.await_launch(command, before);
        }
        result
    }
}

fn access(command: &Arc<Command>, recorded: &Arc<RecordedLaunch>, index: usize) -> Access {
    Access {
        command: command.clone(),
        region: recorded.region(index),
        extent: Extent::Argument(recorded.clone(), index),
    }
}

fn following_pointers<T>(
    command: &Arc<Command>,
    launch: &Launch,
    reach: &Reach,
    buffers: Storages,
    run: impl FnOnce(&Launch) -> T,
) -> T {
    let first_found = launch.memories().count();
    let mut saved = Saved::of(command, launch);
    *reach.saved.lock() = saved.take_if(|_| launch.follows_pointers()[1]);
    let storages = || [buffers.clone(), reach.storages(launch)].concat();
    let result = match buffers.iter().any(|(_, storage)| storage.lent.is_some()) {
        true => {
            let recorded = Arc::new(RecordedLaunch::new(command, launch, &storages(), None));
            with_lent(command, &recorded, &buffers, || run(launch))
        }
        false => run(launch),
    };
    let (storages, saved) = (storages(), saved.or(reach.saved.lock().take()));
    let recorded = Arc::new(RecordedLaunch::new(command, launch, &storages, saved));
    recorded.start(&storages);
    for (index, storage) in &storages {
        storage.history.add(
            &access(command, &recorded, *index),
            storage.allocation(),
            *index >= first_found,
        );
    }
    result
}

fn with_storages<T>(
    command: &Arc<Command>,
    launch: &Launch,
    storages: Storages,
    run: impl FnOnce(&Launch) -> T,
) -> T {
    let has_lent = storages.iter().any(|(_, storage)| storage.lent.is_some());
    if storages.is_empty() || !host_race::is_on() && !has_lent {
        return run(launch);
    }
    let recorded = Arc::new(RecordedLaunch::new(
        command,
        launch,
        &storages,
        Saved::of(command, launch),
    ));
    for (index, storage) in &storages {
        storage.history.add(
            &access(command, &recorded, *index),
            storage.allocation(),
            false,
        );
    }
    with_lent(command, &recorded, &storages, || {
        recorded.start(&storages);
        run(launch)
    })
}

/// Keeps track of the arrays that the host has lent to some of a launch's buffers.
fn with_lent<T>(
    command: &Arc<Command>,
    recorded: &Arc<RecordedLaunch>,
    storages: &Storages,
    run: impl FnOnce() -> T,
) -> T {
    let lent = storages
        .iter()
        .filter(|(_, storage)| storage.lent.is_some());
    let lent: Vec<_> = lent
        .map(|(index, storage)| (storage, access(command, recorded, *index)))
        .collect();
    lent.iter()
        .for_each(|(storage, access)| storage.check_array(access));
    lent::check_shared_arrays(&lent);
    let result = run();
    for (storage, access) in lent {
        // A debugger can change any buffer.
        if access.may(true) || emulator().is_debugged() {
            storage.note_outdated(command, access.region);
        }
    }
    result
}
