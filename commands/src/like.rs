//! Finds the device that `--like` names.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use clstep_device::{Device, VulkanDevice};
use clstep_launch::{Description, Profile, Source};
use clstep_session::{EmulatorFlags, PROFILE_VARIABLE, Session};

/// The profile of a capture or a device, with the macros that `source` tests.
pub fn profile(like: &Path, source: Option<&Source>) -> Result<Profile> {
    let profile = match like.exists() {
        true => Session::profile_of_capture(like),
        false => find_device(like.to_str(), source).and_then(|device| device.profile(source)),
    };
    if let Ok(capture) = Description::read(like) {
        crate::outputs::protect(capture.files())?;
    }
    profile.context("--like")
}

/// A host program has no source yet, and may use either API.
fn find_device(name: Option<&str>, source: Option<&Source>) -> Result<Box<dyn Device>> {
    let found = clstep_device::find(name, source);
    if found.is_err()
        && source.is_none()
        && let Ok(device) = VulkanDevice::find(name)
    {
        return Ok(Box::new(device));
    }
    found
}

/// The variables that hand a host program the checks and the device that the flags ask for.
pub fn variables(flags: &EmulatorFlags) -> Result<Vec<(OsString, OsString)>> {
    let mut variables = Vec::new();
    if let Some(like) = &flags.like {
        variables.push((
            PROFILE_VARIABLE.into(),
            serde_json::to_string(&profile(like, None)?)?.into(),
        ));
    }
    variables.extend(
        flags
            .checks
            .map(|checks| ("CLSTEP_CHECKS".into(), checks.to_string().into())),
    );
    Ok(variables)
}
