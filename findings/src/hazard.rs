//! Two Vulkan commands on the same bytes, which the program's synchronisation does not order.

use std::ops::Range;

use crate::Frame;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub earlier: HazardSide,
    pub later: HazardSide,
    /// The first run of bytes that both reach, counted from the start of a shader's binding.
    pub bytes: Range<u64>,
    /// How a message names that binding.
    pub binding: String,
    pub lack: Lack,
    pub is_one_queue: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HazardSide {
    /// The kernel of a dispatch, or the function of a transfer.
    pub name: String,
    /// `None` for a transfer.
    pub launch: Option<u64>,
    pub is_write: bool,
    /// Whether it is a dispatch that reads its counts of groups there.
    pub is_indirect: bool,
    /// Vulkan's names of its pipeline stage and its kind of access, without their affixes.
    pub stage: &'static str,
    pub access: &'static str,
    pub touch: Option<Touch>,
}

/// The first access of a launch to some byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch {
    pub work_item: [u64; 3],
    pub frame: Frame,
    /// How a message names the element that holds the byte.
    pub element: String,
}

/// The first part of a memory dependency that is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    Execution,
    Availability,
    Visibility,
}

impl Hazard {
    /// Equal for the same mistake between other launches.
    pub(crate) fn identity(&self) -> String {
        let sides = [&self.earlier, &self.later].map(|side| {
            let line = side.touch.as_ref().map(|it| it.frame.location.line);
            (&side.name, side.access, line)
        });
        format!("{sides:?}")
    }
}
