//! What a device says of itself, as `--like` and captures keep it.

use std::collections::{BTreeMap, BTreeSet};

use clstep_compiler::Target;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceType {
    Cpu,
    Gpu,
    Accelerator,
}

/// The default is the emulator's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub name: String,
    pub platform: String,
    pub vendor: String,
    pub version: String,
    pub driver: String,
    /// `None` answers to a request for any type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub device_type: Option<DeviceType>,
    pub compute_units: u32,
    pub max_work_group_size: u64,
    pub max_work_item_sizes: [u64; 3],
    pub sub_group_size: u32,
    pub local_mem_size: u64,
    pub constant_mem_size: u64,
    pub global_mem_size: u64,
    pub max_mem_alloc_size: u64,
    pub extensions: Vec<String>,
    /// The macros that were asked about, and that its compiler does not define.
    pub undefined: BTreeSet<String>,
    /// Those that it defines, with their expansions.
    pub macros: BTreeMap<String, String>,
}

impl Default for Profile {
    fn default() -> Profile {
        Profile {
            name: "clstep".into(),
            platform: "clstep".into(),
            vendor: "clstep".into(),
            version: "OpenCL 3.0".into(),
            driver: env!("CARGO_PKG_VERSION").into(),
            device_type: None,
            compute_units: std::thread::available_parallelism().map_or(1, |n| n.get() as u32),
            max_work_group_size: 1024,
            max_work_item_sizes: [1024; 3],
            sub_group_size: 32,
            local_mem_size: 64 << 10,
            constant_mem_size: 1 << 20,
            global_mem_size: 8 << 30,
            max_mem_alloc_size: 4 << 30,
            extensions: Target::default().extensions,
            undefined: BTreeSet::new(),
            macros: BTreeMap::new(),
        }
    }
}

impl Profile {
    /// What a Vulkan device's own answers are added to.
    pub fn vulkan() -> Profile {
        Profile {
            version: "Vulkan".into(),
            extensions: Vec::new(),
            ..Profile::default()
        }
    }

    /// What the front end lets a source see of this device.
    pub fn target(&self) -> Target {
        let defined = self
            .macros
            .iter()
            .map(|(name, value)| (name.clone(), Some(value.clone())));
        let undefined = self.undefined.iter().map(|name| (name.clone(), None));
        Target {
            macros: defined.chain(undefined).collect(),
            ..Target::with_extensions(self.extensions.clone())
        }
    }
}
