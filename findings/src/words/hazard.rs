//! The words of a missing pipeline barrier.

use super::{Words, count, item};
use crate::{Fault, Finding, Hazard, HazardSide, Kind, Lack, Related, Touch};

impl From<Hazard> for Finding {
    fn from(hazard: Hazard) -> Finding {
        let (message, help) = words(&hazard);
        let mut touches = hazard.touches();
        let first = touches.next().map(|(_, touch)| touch);
        let related = touches.map(|(side, touch)| Related {
            location: touch.frame.location.clone(),
            message: format!(
                "invocation {} of {} {} it here",
                item(touch.work_item),
                side.title(),
                side.verb()
            ),
        });
        Finding {
            kind: Kind::DataRace,
            id: 0,
            message,
            stack: Vec::from_iter(first.map(|it| it.frame.clone())),
            work_item: first.map(|it| it.work_item),
            is_invocation: true,
            count: 1,
            related: related.collect(),
            notes: Vec::new(),
            help,
            fault: Fault::Hazard(hazard.clone().into()),
        }
    }
}

impl Hazard {
    /// The sides that have a place in a shader, the later one first.
    fn touches(&self) -> impl Iterator<Item = (&HazardSide, &Touch)> {
        let sides = [&self.later, &self.earlier].into_iter();
        sides.filter_map(|side| Some((side, side.touch.as_ref()?)))
    }

    /// The dispatch that the finding belongs to.
    pub fn subject(&self) -> &HazardSide {
        match self.touches().next() {
            Some((side, _)) => side,
            None if self.later.launch.is_some() => &self.later,
            None => &self.earlier,
        }
    }
}

impl HazardSide {
    fn title(&self) -> String {
        match self.launch {
            Some(number) => format!("launch {number} of `{}`", self.name),
            None => self.name.clone(),
        }
    }

    fn verb(&self) -> &'static str {
        match self.is_write {
            true => "writes",
            false if self.is_indirect => "takes its group counts from",
            false => "reads",
        }
    }
}

pub(super) fn words(hazard: &Hazard) -> Words {
    let Hazard {
        earlier,
        later,
        bytes,
        binding,
        ..
    } = hazard;
    let element = hazard.touches().next().map_or(binding, |it| &it.1.element);
    let lack = match hazard.lack {
        Lack::Execution if hazard.is_one_queue => "no pipeline barrier orders the two",
        Lack::Execution => "no semaphore or fence orders their two queues",
        Lack::Availability => "no barrier between them has the write in its source scope",
        Lack::Visibility => "no barrier between them has the read in its destination scope",
    };
    let message = format!(
        "race on {element}: {} {} {} at offset {} of {binding}, which {} {}, and {lack}",
        later.title(),
        later.verb(),
        count(bytes.end - bytes.start, "byte"),
        bytes.start,
        earlier.title(),
        earlier.verb(),
    );
    let scope = |side: &HazardSide| match earlier.is_write {
        true => format!(
            "VK_PIPELINE_STAGE_{}_BIT and VK_ACCESS_{}_BIT",
            side.stage, side.access
        ),
        false => format!("VK_PIPELINE_STAGE_{}_BIT", side.stage),
    };
    let (from, to) = (scope(earlier), scope(later));
    let help = match hazard.lack {
        Lack::Execution if hazard.is_one_queue => {
            format!("record a vkCmdPipelineBarrier between them, from {from} to {to}")
        }
        Lack::Execution => format!(
            "have the earlier submit signal a semaphore, and the later one wait for it at \
             VK_PIPELINE_STAGE_{}_BIT",
            later.stage
        ),
        Lack::Availability => format!("the barrier must cover these bytes, and come from {from}"),
        Lack::Visibility => format!("the barrier must cover these bytes, and lead to {to}"),
    };
    (message, Some(help))
}
