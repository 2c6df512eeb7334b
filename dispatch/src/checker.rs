//! Takes what the layer hands over to the emulator, the comparison and the check for hazards.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use clstep_device::{Device, VulkanDevice};
use clstep_emulator::comparison::{self, Comparison};
use clstep_emulator::{emulator, recording, session};
use clstep_host::{NumberedLaunch, process};
use clstep_launch::{Outcome, Profile, Snapshot};
use clstep_runtime::{End, Kind, MAX_GROUP_SIZE, Program};
use clstep_session::Prepared;
use clstep_vulkan::{Consumer, Dispatch, Event, Launch};
use rustc_hash::FxHashMap;

use crate::hazards::{Finished, Hazards};
use crate::is_comparing;
use crate::mirror::Mirror;
use crate::shaders::Shaders;

#[derive(Default)]
pub struct Checker {
    shaders: Shaders,
    hazards: Hazards,
    mirror: Mirror,
    devices: Vec<Arc<VulkanDevice>>,
    /// The launches whose results the device has yet to give.
    compared: FxHashMap<u64, Compared>,
}

struct Compared {
    comparison: Comparison,
    snapshot: Rc<Snapshot>,
    device: Arc<VulkanDevice>,
}

impl Consumer for Checker {
    fn begin(&mut self, dispatch: &Dispatch) {
        if let Err(error) = self.check(dispatch) {
            self.skip(&dispatch.launch, &error);
        }
    }

    fn end(&mut self, dispatch: &Dispatch, outcome: Option<&Outcome>) {
        let (number, Some(outcome)) = (dispatch.launch.numbered.number, outcome) else {
            return;
        };
        if let Some(it) = self.compared.remove(&number) {
            it.comparison.end(&it.snapshot, &*it.device, outcome);
        }
        if recording::recorder().is_some()
            && let Err(error) = self.mirror.take_results(dispatch, outcome)
        {
            process().fail_once(format!("cannot record the program: {error}"));
        }
    }

    fn skip(&mut self, launch: &Launch, reason: &anyhow::Error) {
        let (number, name) = (launch.numbered.number, &launch.name);
        self.compared.remove(&number);
        self.mirror.note_unseen();
        if is_comparing() {
            comparison::report_skipped(number, name, reason);
        } else if launch.numbered.is_selected {
            process().fail_unchecked(number, name, reason);
        }
    }

    fn event(&mut self, event: &Event) {
        if session().settings().checks.has(Kind::DataRace) {
            self.hazards.follow(event);
        }
        if recording::recorder().is_some()
            && let Err(error) = self.mirror.follow(event)
        {
            process().fail_once(format!("cannot record the program: {error}"));
        }
    }

    fn is_interactive(&self) -> bool {
        emulator().is_debugged()
    }
}

impl Checker {
    fn check(&mut self, dispatch: &Dispatch) -> Result<()> {
        let mut snapshot = dispatch.snapshot.clone();
        snapshot.name_shader(&dispatch.launch.name);
        let program = (self.shaders).get(snapshot.source.as_ref().context("it has no shader")?)?;
        snapshot.arrange(program.module())?;
        let snapshot = Rc::new(snapshot);
        let sub_group_size = sub_group_size(&dispatch.device);
        let launch = match is_comparing() {
            true => self.compare(dispatch, &snapshot, &program)?,
            false => self.emulate(dispatch, &snapshot, &program, sub_group_size)?,
        };
        if let Some(launch) = launch
            && session().settings().checks.has(Kind::DataRace)
        {
            self.hazards.add(Finished {
                dispatch,
                snapshot,
                launch: &launch,
                sub_group_size,
            });
        }
        Ok(())
    }

    /// Gives the launch if it has run to its end.
    fn emulate(
        &mut self,
        dispatch: &Dispatch,
        snapshot: &Snapshot,
        program: &Arc<Program>,
        sub_group_size: u32,
    ) -> Result<Option<clstep_runtime::Launch>> {
        let prepared = match recording::recorder() {
            Some(_) => Prepared::over(
                snapshot,
                self.mirror.take_inputs(dispatch)?,
                program,
                MAX_GROUP_SIZE,
            )?,
            None => Prepared::new(snapshot, program, MAX_GROUP_SIZE)?,
        };
        // The layer ends the program itself.
        let numbered = NumberedLaunch {
            is_last: false,
            ..dispatch.launch.numbered
        };
        let end = emulator().run_with(&prepared.launch, numbered, sub_group_size);
        if end.is_err() {
            process().shared.unchecked.fetch_add(1, Relaxed);
        }
        Ok(matches!(end, Ok(End::Finished)).then_some(prepared.launch))
    }

    /// Likewise.
    fn compare(
        &mut self,
        dispatch: &Dispatch,
        snapshot: &Rc<Snapshot>,
        program: &Arc<Program>,
    ) -> Result<Option<clstep_runtime::Launch>> {
        let (number, device) = (dispatch.launch.numbered.number, self.device(dispatch));
        let comparison = Comparison::begin(number, snapshot, &*device);
        let prepare = || Prepared::new(snapshot, program, MAX_GROUP_SIZE);
        let prepared = comparison.has_result().then(prepare).transpose()?;
        let compared = Compared {
            comparison,
            snapshot: snapshot.clone(),
            device,
        };
        self.compared.insert(number, compared);
        Ok(prepared.map(|it| it.launch))
    }

    fn device(&mut self, dispatch: &Dispatch) -> Arc<VulkanDevice> {
        let profile = &*dispatch.device;
        let known = self.devices.iter().find(|it| it.limits() == profile);
        known.cloned().unwrap_or_else(|| {
            let device = Arc::new(VulkanDevice::like(profile.clone()));
            self.devices.push_mut(device).clone()
        })
    }
}

/// The device's, unless the user has chosen another. A pipeline's own comes before either.
fn sub_group_size(device: &Profile) -> u32 {
    let (session, flags) = (session(), session().flags());
    match flags.limits.sub_group_size.is_some() || flags.like.is_some() {
        true => session.settings().sub_group_size,
        false => device.sub_group_size.max(1),
    }
}
