//! What a launch knows about where its faults came from.

use std::sync::Arc;

use clstep_findings::Evidence;
use clstep_ir::Span;
use clstep_ir::address::Allocation;
use clstep_passes::{Influence, ValueFlow};

use crate::setup::Setup;

pub(crate) struct LaunchEvidence<'a>(pub &'a Setup);

impl Evidence for LaunchEvidence<'_> {
    fn influence(&self, read: Span) -> Influence {
        let launch = &self.0.launch;
        launch.program.influence(launch.kernel(), read)
    }

    fn reach(&self, read: Span) -> Arc<ValueFlow> {
        self.0.launch.program.reach(self.0.launch.kernel, read)
    }

    fn group_of(&self, work_item: [u64; 3]) -> Option<u64> {
        self.0
            .launch
            .range
            .locate(work_item)
            .map(|(group, _)| group)
    }

    fn memory_of(&self, allocation: Allocation) -> Option<u32> {
        let (memory, _) = self
            .0
            .detector
            .as_ref()?
            .locate(&self.0.launch, allocation)?;
        Some(memory)
    }

    fn reads_of_unwritten(&self, memory: u32) -> Vec<Span> {
        let detector = self.0.detector.as_ref();
        detector.map_or(Vec::new(), |detector| {
            detector.reads_of_unwritten(&self.0.launch, memory)
        })
    }
}
