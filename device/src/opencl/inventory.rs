//! Finds the machine's devices through its loader.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clstep_launch::DeviceType;
use clstep_os::{self as os, Library};
use opencl3::device::CL_DEVICE_TYPE_ALL;

use super::api::{Api, Handle};
use super::device::OpenClDevice;
use crate::device::Device;

/// The message for a machine without a device.
pub fn no_device() -> String {
    format!(
        "there is no OpenCL device. Install your GPU's OpenCL driver, or {}",
        os::CPU_DRIVER
    )
}

pub struct Inventory {
    /// The path of the library that was loaded.
    pub loader: String,
    /// Without clstep itself.
    pub devices: Vec<OpenClDevice>,
    platforms_without_device: Vec<String>,
    has_emulator: bool,
}

impl Inventory {
    pub fn take() -> Result<Inventory> {
        let name = env::var("OPENCL_DYLIB_PATH").unwrap_or_else(|_| os::OPENCL_LOADER.into());
        let library = Library::load(&name).map_err(|error| {
            anyhow!(
                "OpenCL is not installed: {error}\n  Install a loader and a driver: your GPU's, or \
                 {}.\n  `run`, `debug` and `exec` need neither.",
                os::CPU_DRIVER_AND_LOADER
            )
        })?;
        // SAFETY: the library is OpenCL's, and it is never unloaded.
        let api = unsafe { Api::from_lookup(|function| library.find(function) as _) };
        let file = os::library_of(library.find("clGetPlatformIDs"));
        let file = file.and_then(|file| os::real_path(file).ok());
        let mut inventory = Inventory {
            loader: file.map_or(name, |file| file.display().to_string()),
            devices: Vec::new(),
            platforms_without_device: Vec::new(),
            has_emulator: false,
        };
        // A loader with no driver answers with an error.
        for platform in opencl3::platform::get_platforms().unwrap_or_default() {
            let name = platform.name().unwrap_or_default();
            if name == "clstep" {
                inventory.has_emulator = true;
                continue;
            }
            let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
            inventory
                .platforms_without_device
                .extend(ids.is_empty().then_some(name));
            for id in ids {
                // SAFETY: opencl3 got the id from the same library.
                inventory
                    .devices
                    .push(unsafe { OpenClDevice::from_raw(api, id) }?);
            }
        }
        Ok(inventory)
    }

    /// The first GPU, or else the first device.
    pub fn default_device(&self) -> Option<usize> {
        let is_gpu = |device: &OpenClDevice| device.limits().device_type == Some(DeviceType::Gpu);
        self.devices
            .iter()
            .position(is_gpu)
            .or((!self.devices.is_empty()).then_some(0))
    }

    /// Why drivers that are registered give no device.
    pub fn problems(&self) -> Vec<String> {
        let empty = self.platforms_without_device.iter();
        let mut problems: Vec<String> = empty
            .map(|name| format!("the platform {name} has no device"))
            .collect();
        let (place, drivers) = registered_drivers();
        if drivers.is_empty() && self.devices.is_empty() {
            problems.push(format!("no driver is registered in {}", place.display()));
        }
        for (origin, library) in drivers {
            let problem = match Library::load(&library) {
                Err(error) => Some(format!("cannot be loaded: {error}")),
                Ok(driver) => match has_platform(&driver) {
                    None => Some("is no OpenCL driver".into()),
                    Some(false) => Some("finds no hardware of its own".into()),
                    Some(true) => None,
                },
            };
            problems.extend(
                problem.map(|problem| format!("{origin} names {library}, which {problem}")),
            );
        }
        if self.has_emulator && self.devices.is_empty() {
            problems
                .push("this environment is attached to clstep, which hides real devices".into());
        }
        problems
    }
}

impl OpenClDevice {
    /// The first device with this text in its or its platform's name, or else the default one.
    pub fn find(text: Option<&str>) -> Result<OpenClDevice> {
        let mut inventory = Inventory::take()?;
        let Some(default) = inventory.default_device() else {
            let problems = inventory
                .problems()
                .into_iter()
                .map(|problem| format!("\n  {problem}"));
            bail!("{}{}", no_device(), problems.collect::<String>());
        };
        let Some(text) = text else {
            return Ok(inventory.devices.swap_remove(default));
        };
        match inventory
            .devices
            .iter()
            .position(|device| device.is_named(text))
        {
            Some(found) => Ok(inventory.devices.swap_remove(found)),
            None => {
                let names = inventory.devices.iter().map(|device| {
                    format!(
                        "\n  {} ({})",
                        device.limits().name,
                        device.limits().platform
                    )
                });
                bail!(
                    "no device has '{text}' in its name; there is:{}",
                    names.collect::<String>()
                )
            }
        }
    }
}

/// Where the loader looks, and each library that it finds named there, with what names it.
fn registered_drivers() -> (PathBuf, Vec<(String, String)>) {
    let place = ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"]
        .into_iter()
        .find_map(env::var_os);
    let place = PathBuf::from(place.unwrap_or_else(|| os::OPENCL_VENDORS.into()));
    let mut files: Vec<PathBuf> = match place.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![place.clone()],
    };
    files.sort();
    let named = |file: &Path| {
        Some((
            file.display().to_string(),
            fs::read_to_string(file).ok()?.trim().into(),
        ))
    };
    let files = files
        .iter()
        .filter(|file| file.extension().is_some_and(|end| end == "icd"));
    let listed = env::var("OCL_ICD_FILENAMES").unwrap_or_default();
    let listed = listed
        .split_terminator(os::PRELOADING.separator)
        .map(|name| ("OCL_ICD_FILENAMES".into(), name.into()));
    let drivers = files.filter_map(|file| named(file)).chain(listed);
    (place, drivers.chain(os::registered_drivers()).collect())
}

/// `None` if the library is no driver.
fn has_platform(driver: &Library) -> Option<bool> {
    type Lookup = unsafe extern "C" fn(*const std::ffi::c_char) -> Option<Platforms>;
    type Platforms = unsafe extern "C" fn(u32, *mut Handle, *mut u32) -> i32;
    let address = Some(driver.find("clGetExtensionFunctionAddress")).filter(|&it| it != 0)?;
    let mut count = 0;
    // SAFETY: cl_khr_icd gives both functions these types.
    let status = unsafe {
        let lookup: Lookup = std::mem::transmute(address);
        let platforms = lookup(c"clIcdGetPlatformIDsKHR".as_ptr());
        platforms.map(|list| list(0, std::ptr::null_mut(), &raw mut count))
    };
    Some(status == Some(0) && count > 0)
}
