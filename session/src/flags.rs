//! The flags of every command that runs the emulator.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum, value_parser};
use clstep_compiler::Probe;
use clstep_host::settings::SEPARATOR;
use clstep_launch::flags::{parse_bytes, parse_non_negative};
use clstep_launch::{DeviceType, Profile};
use clstep_runtime::{Checks, ItemFilter, Kind, Schedule, Table};

/// Holds a [`Profile`] as JSON.
pub const PROFILE_VARIABLE: &str = "CLSTEP_PROFILE";

pub const COSTS_VARIABLE: &str = "CLSTEP_COSTS";

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Emulator")]
pub struct EmulatorFlags {
    /// What to look for: default, bounds (the fast mode), all, or kinds with commas
    #[arg(long, value_name = "LIST", env = "CLSTEP_CHECKS")]
    pub checks: Option<Checks>,

    /// Count writes of the same value as races too
    #[arg(long, env = "CLSTEP_UNIFORM_WRITES", value_parser = BoolishValueParser::new())]
    pub uniform_writes: bool,

    /// Also write findings and comparisons to this file, as JSON Lines
    #[arg(long, value_name = "FILE", env = "CLSTEP_REPORT")]
    pub report: Option<PathBuf>,

    /// The exit status after a finding or a difference [default: 1]
    #[arg(long, value_name = "N", env = "CLSTEP_ERROR_EXITCODE")]
    pub error_exitcode: Option<u8>,

    /// Silence the findings that this file lists
    #[arg(long, value_name = "FILE", env = "CLSTEP_SUPPRESSIONS")]
    pub suppressions: Option<PathBuf>,

    /// Write a file that silences the findings of this run
    #[arg(long, value_name = "FILE", env = "CLSTEP_GEN_SUPPRESSIONS")]
    pub gen_suppressions: Option<PathBuf>,

    /// Workers; one makes every kernel reproducible [default: one for each core]
    #[arg(long, alias = "num-threads", value_name = "N", env = "CLSTEP_THREADS")]
    #[arg(value_parser = value_parser!(u32).range(1..=1024))]
    pub threads: Option<u32>,

    /// The order of work-items: forward, reverse, random:SEED or lockstep:WIDTH
    #[arg(long, value_name = "S", env = "CLSTEP_SCHEDULE")]
    pub schedule: Option<Schedule>,

    /// Take this device's or capture's type, limits, extensions and predefined macros
    #[arg(long, value_name = "DEVICE|CAPTURE", env = "CLSTEP_LIKE")]
    pub like: Option<PathBuf>,

    #[command(flatten)]
    pub staging: clstep_host::StagingFlags,

    /// What `--like` stands for, as a command hands it to a host program
    #[arg(long, value_name = "JSON", env = PROFILE_VARIABLE, hide = true)]
    #[arg(value_parser = |json: &str| serde_json::from_str::<Box<Profile>>(json))]
    pub profile: Option<Box<Profile>>,

    /// Stop a launch that runs longer, and report where it is
    #[arg(long, value_name = "SECONDS", env = "CLSTEP_TIMEOUT", value_parser = parse_non_negative)]
    pub timeout: Option<f64>,

    /// Keep printf and probes of these work-items only; each part is 5 or 0-31
    #[arg(long, value_name = "X[,Y[,Z]]", env = "CLSTEP_ONLY_ITEMS", value_delimiter = SEPARATOR)]
    pub only_items: Vec<ItemFilter>,

    /// Start each printf line with its work-item and place
    #[arg(long, env = "CLSTEP_TAG", value_parser = BoolishValueParser::new())]
    pub tag: bool,

    /// Print expressions each time that a line is about to run: '12:a,b if a > b'
    #[arg(long = "probe", value_name = "[FILE:]LINE:EXPR", env = "CLSTEP_PROBE")]
    #[arg(value_delimiter = SEPARATOR)]
    pub probes: Vec<Probe>,

    /// Write the probes to this file as CSV, instead of printing them
    #[arg(long, value_name = "FILE", env = "CLSTEP_TABLE")]
    pub table: Option<PathBuf>,

    /// Give each probe's count, least, greatest and NaNs at the end, instead of printing it
    #[arg(long, env = "CLSTEP_SUMMARY", value_parser = BoolishValueParser::new())]
    pub summary: bool,

    /// Also write each printf call to this file as JSON: work-item, line and typed values
    #[arg(long, value_name = "FILE", env = "CLSTEP_PRINTF_JSON")]
    pub printf_json: Option<PathBuf>,

    /// Count the operations and memory traffic of each source line
    #[arg(long, env = "CLSTEP_INST_COUNTS", value_parser = BoolishValueParser::new())]
    pub inst_counts: bool,

    /// Write which lines and branches ran to this file, in lcov's format
    #[arg(long, value_name = "FILE", env = "CLSTEP_COVERAGE")]
    pub coverage: Option<PathBuf>,

    /// Where launches add up their costs, as `clstep profile` hands it to a host program
    #[arg(long, value_name = "FILE", env = COSTS_VARIABLE, hide = true)]
    pub costs: Option<PathBuf>,

    /// Say of each launch how many work-items ran side by side in vector lanes
    #[arg(long, env = "CLSTEP_SHOW_LANES", value_parser = BoolishValueParser::new())]
    pub show_lanes: bool,

    /// Options to append to those of every build
    #[arg(long, value_name = "OPTIONS", env = "CLSTEP_BUILD_OPTIONS")]
    #[arg(allow_hyphen_values = true, value_delimiter = SEPARATOR)]
    pub build_options: Vec<String>,

    /// Write findings to this file instead of stderr
    #[arg(long, value_name = "FILE", env = "CLSTEP_LOG", hide = true)]
    pub log: Option<PathBuf>,

    /// Show no more than this many findings
    #[arg(long, value_name = "N", env = "CLSTEP_MAX_ERRORS", hide = true)]
    pub max_errors: Option<u64>,

    #[command(flatten)]
    pub limits: LimitFlags,
}

impl EmulatorFlags {
    /// The exit status after a finding or a difference.
    pub fn error_status(&self) -> i32 {
        self.error_exitcode.map_or(1, i32::from)
    }

    /// The columns of `--table`.
    pub fn columns(&self) -> Table {
        Table::new(self.probes.iter().flat_map(|probe| &probe.expressions))
    }

    /// The flags that another command needs in order to meet the same findings.
    pub fn words_that_change_a_run(&self) -> Vec<String> {
        let is_beyond_default = |checks: &Checks| {
            Kind::ALL
                .iter()
                .any(|&kind| checks.has(kind) && !Checks::DEFAULT.has(kind))
                || checks.has_robust_access()
        };
        let words = [
            self.checks
                .filter(is_beyond_default)
                .map(|_| "--checks=all".into()),
            self.uniform_writes.then(|| "--uniform-writes".into()),
            self.schedule
                .map(|schedule| format!("--schedule={schedule}")),
            self.like
                .as_ref()
                .map(|like| format!("--like={}", like.display())),
        ];
        let options = self.build_options.iter();
        let options = options.map(|options| format!("--build-options={options}"));
        let words = words.into_iter().flatten().chain(options);
        words.chain(self.limits.words()).collect()
    }
}

/// What the emulated device says of itself. These win over `--like`.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Emulated device")]
pub struct LimitFlags {
    /// The device's type [default: whichever the program asks for]
    #[arg(long, value_name = "TYPE", env = "CLSTEP_DEVICE_TYPE")]
    pub device_type: Option<DeviceType>,

    /// Bytes of local memory for a work-group
    #[arg(long, value_name = "BYTES", env = "CLSTEP_LOCAL_MEM_SIZE", value_parser = parse_bytes)]
    pub local_mem_size: Option<u64>,

    /// Bytes of global memory
    #[arg(long, value_name = "BYTES", env = "CLSTEP_GLOBAL_MEM_SIZE", value_parser = parse_bytes)]
    pub global_mem_size: Option<u64>,

    /// Bytes of the largest constant buffer
    #[arg(long, value_name = "BYTES", env = "CLSTEP_CONSTANT_MEM_SIZE", value_parser = parse_bytes)]
    pub constant_mem_size: Option<u64>,

    /// Work-items in the largest work-group
    #[arg(
        long,
        alias = "max-wgsize",
        value_name = "N",
        env = "CLSTEP_MAX_WORK_GROUP_SIZE"
    )]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    pub max_work_group_size: Option<u64>,

    /// Work-items in a sub-group
    #[arg(long, value_name = "N", env = "CLSTEP_SUB_GROUP_SIZE")]
    #[arg(value_parser = value_parser!(u32).range(1..=1024))]
    pub sub_group_size: Option<u32>,

    /// Compute units that the device reports
    #[arg(long, value_name = "N", env = "CLSTEP_COMPUTE_UNITS")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub compute_units: Option<u32>,
}

impl LimitFlags {
    /// A profile with the limits that were given.
    pub(crate) fn apply(&self, profile: Profile) -> Profile {
        let global_mem_size = self.global_mem_size.unwrap_or(profile.global_mem_size);
        Profile {
            device_type: self.device_type.or(profile.device_type),
            compute_units: self.compute_units.unwrap_or(profile.compute_units),
            max_work_group_size: self
                .max_work_group_size
                .unwrap_or(profile.max_work_group_size),
            max_work_item_sizes: self
                .max_work_group_size
                .map_or(profile.max_work_item_sizes, |n| [n; 3]),
            sub_group_size: self.sub_group_size.unwrap_or(profile.sub_group_size),
            local_mem_size: self.local_mem_size.unwrap_or(profile.local_mem_size),
            constant_mem_size: self.constant_mem_size.unwrap_or(profile.constant_mem_size),
            max_mem_alloc_size: self.global_mem_size.unwrap_or(profile.max_mem_alloc_size),
            global_mem_size,
            ..profile
        }
    }

    fn words(&self) -> impl Iterator<Item = String> {
        let numbers = [
            ("local-mem-size", self.local_mem_size),
            ("global-mem-size", self.global_mem_size),
            ("constant-mem-size", self.constant_mem_size),
            ("max-work-group-size", self.max_work_group_size),
            ("sub-group-size", self.sub_group_size.map(u64::from)),
            ("compute-units", self.compute_units.map(u64::from)),
        ];
        let numbers = numbers.into_iter();
        let device_type = self.device_type.and_then(|it| it.to_possible_value());
        numbers
            .filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)))
            .chain(device_type.map(|it| format!("--device-type={}", it.get_name())))
    }
}
