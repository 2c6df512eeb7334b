//! What a comparison needs of a real device, whichever API drives it.

use anyhow::Result;
use clstep_ir::Scalar;
use clstep_launch::{Outcome, Profile, Snapshot, Source};

pub trait Device: Sync {
    /// What it says of itself, without the macros that take a build to find out.
    fn limits(&self) -> &Profile;

    /// The same, with the macros that identify it and those that `source` tests.
    fn profile(&self, source: Option<&Source>) -> Result<Profile>;

    fn build(&self, source: &Source) -> Result<Box<dyn DeviceProgram>>;

    /// Builds a kernel that makes this call, with the options of `caller`. Each work-item reads the
    /// bits of two operands from its first buffer and writes those of the result to its second,
    /// all as 64-bit words. Gives the kernel's name too.
    fn build_math(
        &self,
        call: &MathCall,
        caller: &Source,
    ) -> Result<(Box<dyn DeviceProgram>, &'static str)>;

    /// Whether `--device` with this text picks it. PoCL calls itself that only in its version.
    fn is_named(&self, text: &str) -> bool {
        let (limits, text) = (self.limits(), text.to_lowercase());
        let names = [&limits.name, &limits.platform, &limits.version];
        names.iter().any(|name| name.to_lowercase().contains(&text))
    }
}

/// A program that a device has built.
pub trait DeviceProgram: Send + Sync {
    /// Runs a launch of one of its kernels, and gives the memories as that leaves them.
    fn run(&self, snapshot: &Snapshot, placement: Placement) -> Result<Vec<Vec<u8>>>;

    /// The same, with what the kernel prints collected and not shown, unless it was built without.
    fn run_with_prints(&self, snapshot: &Snapshot, placement: Placement) -> Result<Outcome>;

    /// The size of a kernel's sub-groups in groups of this size, if the device tells it.
    fn sub_group_size(&self, kernel: &str, local: &[u64]) -> Option<u32>;
}

/// How buffers are laid out on the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Plain,
    /// Between margins, so that a kernel that overruns meets those and not the driver's own data.
    Guarded,
}

/// One way of calling a math function. A compiler may have other code for constants and vectors.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MathCall {
    pub name: String,
    pub scalar: Scalar,
    pub lanes: u8,
    /// One or two, each with its bits if it is a constant.
    pub operands: Vec<Option<u64>>,
}

/// Where the result that the emulator is compared with comes from.
#[derive(Clone, Copy)]
pub enum DeviceSide<'a> {
    Live(&'a dyn Device),
    /// A capture that was made on this device.
    Recorded(&'a Profile),
}

impl<'a> DeviceSide<'a> {
    pub fn name(self) -> &'a str {
        match self {
            DeviceSide::Live(device) => &device.limits().name,
            DeviceSide::Recorded(profile) => &profile.name,
        }
    }

    pub(crate) fn live(self) -> Option<&'a dyn Device> {
        match self {
            DeviceSide::Live(device) => Some(device),
            DeviceSide::Recorded(_) => None,
        }
    }
}
