//! Runs a random schedule in the forward order, and so in lanes, where that can make no difference: the
//! kernel has no atomics, and is known to have no race.

use std::sync::Arc;

use clstep_ir::Space;
use clstep_ir::address::Allocation;
use clstep_passes::{Event, Flavour};
use rustc_hash::FxHashMap;

use crate::engine::Discard;
use crate::program::Compiled;
use crate::setup::{MIN_LARGE_LAUNCH, Setup};
use crate::{
    Argument, Checks, Control, End, Engine, Kind, Launch, LaunchError, Schedule, Settings,
};

/// Copying more for each work-item would cost as much as a trial could save.
const MAX_COPIED: u64 = 256;

impl Engine {
    pub(crate) fn is_order_irrelevant(
        &self,
        launch: &Launch,
        settings: &Settings,
        control: &Control,
    ) -> Result<bool, LaunchError> {
        if !matches!(settings.schedule, Schedule::Random(_))
            || launch.program.has_atomics(launch.kernel)
        {
            return Ok(false);
        }
        let forward = Settings {
            schedule: Schedule::Forward,
            checks: settings.checks.with(Kind::DataRace),
            ..settings.clone()
        };
        let mut setup = Setup::new(launch, &forward)?;
        if setup.best_flavour() != Flavour::Wide {
            return Ok(false);
        }
        let compiled = setup.compile_for_launch()?;
        if compiled.unit.may_deadlock || may_read_written_image(launch, &compiled) {
            return Ok(false);
        } else if setup.detector.is_none() {
            return Ok(true);
        }
        // Without a proof, a trial on copies tells.
        let Some(trial) = on_copies(launch, &compiled) else {
            return Ok(false);
        };
        let settings = Settings {
            checks: Checks::BOUNDS.with(Kind::DataRace),
            timeout: settings.timeout,
            sub_group_size: settings.sub_group_size,
            is_serial: settings.is_serial,
            ..Settings::default()
        };
        let outcome = self.run(&trial, &settings, &Discard, control)?;
        Ok(outcome.end == End::Finished && !outcome.findings.has(Kind::DataRace))
    }
}

/// The race check does not see an OpenCL kernel's reads of images.
fn may_read_written_image(launch: &Launch, compiled: &Compiled) -> bool {
    let is_image = |(_, arg): &(u32, &Argument)| matches!(arg, Argument::Image(..));
    let mut images = (0..).zip(&launch.args).filter(is_image);
    let mut events = compiled.unit.tables.events.values();
    !launch.kernel().is_shader()
        && images.any(|(index, _)| compiled.summary.may_write(Allocation::Parameter(index)))
        && events.any(|event| matches!(event, Event::ReadImage(_) | Event::SampleImage(_)))
}

/// The launch with a copy of all that it may write, if it is large and that is cheap.
fn on_copies(launch: &Launch, compiled: &Compiled) -> Option<Launch> {
    let items: u64 = launch.range.global.iter().product();
    let is_written = |&allocation: &Allocation| compiled.summary.may_write(allocation);
    let mut variables = launch.module().variables.iter();
    let writes_variable = variables
        .any(|(id, it)| it.space == Space::Global && is_written(&Allocation::Variable(id)));
    if items < MIN_LARGE_LAUNCH || writes_variable || launch.shared.is_reachable() {
        return None;
    }
    let written = launch
        .memories()
        .filter(|(allocation, _)| is_written(allocation));
    let buffers = written.filter_map(|(_, view)| Some(view?.buffer));
    let mut buffers: FxHashMap<_, _> = buffers.map(|it| (Arc::as_ptr(&it), it)).collect();
    if buffers.values().map(|it| it.size()).sum::<u64>() > items * MAX_COPIED {
        return None;
    }
    for buffer in buffers.values_mut() {
        *buffer = buffer.duplicate().ok()?;
    }
    Some(launch.with_copies(&buffers))
}
