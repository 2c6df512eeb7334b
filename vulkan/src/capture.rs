//! The consumer of `clstep capture`, which saves each dispatch as a launch folder.

use clstep_host::capture;
use clstep_launch::{Outcome, Saved};
use rustc_hash::FxHashMap;

use crate::{Consumer, Dispatch, Launch};

#[derive(Default)]
pub struct Capturer {
    /// The captures that await their outputs, by their launches' numbers.
    saved: FxHashMap<u64, Saved>,
}

impl Consumer for Capturer {
    fn begin(&mut self, dispatch: &Dispatch) {
        let Dispatch {
            launch,
            snapshot,
            device,
            ..
        } = dispatch;
        if capture::has_stopped() {
            return;
        }
        match capture::save_inputs_as(launch.numbered.number, &launch.name, snapshot, None, device)
        {
            Ok(saved) => _ = self.saved.insert(launch.numbered.number, saved),
            Err(error) => capture::report_unsaved(launch.numbered.number, &launch.name, &error),
        }
    }

    fn end(&mut self, Dispatch { launch, .. }: &Dispatch, outcome: Option<&Outcome>) {
        if let (Some(saved), Some(outcome)) = (self.saved.remove(&launch.numbered.number), outcome)
            && let Err(error) = capture::save_outputs(&saved, outcome)
        {
            capture::report_unsaved(launch.numbered.number, &launch.name, &error);
        }
    }

    fn skip(&mut self, launch: &Launch, reason: &anyhow::Error) {
        if self.saved.remove(&launch.numbered.number).is_some() || !capture::has_stopped() {
            capture::report_unsaved(launch.numbered.number, &launch.name, reason);
        }
    }
}
