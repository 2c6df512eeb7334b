//! Follows the source of each program, through separate compilation and through caches of binaries.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use clstep_compiler::{Options, decode, spirv};
use clstep_device::Device as _;
use clstep_ir::address::Allocation;
use clstep_ir::{Module, Type, Verified};
use clstep_launch::{Profile, Source, Spirv};
use clstep_passes::Summary;
use parking_lot::Mutex;

use super::registry::Registry;
use super::{sink, source_cache};
use crate::abi::*;
use crate::core::{Context, Device, ProgramObject};
use crate::intercept::{driver, query};
use crate::source_name;

/// The text of the programs that were made from source.
static TEXTS: Registry<ProgramObject, String> = Registry::new();
/// Likewise those made from SPIR-V, with the constants that the next build gets.
static MODULES: Registry<ProgramObject, Spirv> = Registry::new();
static SOURCES: Registry<ProgramObject, Arc<ProgramSource>> = Registry::new();

/// What a program was built from.
pub struct ProgramSource {
    units: Vec<Source>,
    /// Whether any of its kernels has been launched, or the host has written one of its variables.
    pub has_run: AtomicBool,
    by_device: Mutex<Vec<(Id<Device>, Arc<DeviceBuild>)>>,
}

/// A program as our compiler builds it with a device's macros and extensions.
pub struct DeviceBuild {
    /// With its includes, if it compiles.
    pub source: Source,
    module: Option<Arc<Verified>>,
    pub profile: Profile,
    pub uses_sub_groups: bool,
    /// By kernel.
    summaries: Mutex<HashMap<usize, Summary>>,
}

impl DeviceBuild {
    /// `None` if the source does not compile.
    pub fn module(&self) -> Option<&Module> {
        Some(self.module.as_ref()?)
    }

    /// Whether a kernel may write through a parameter. A `const` can be cast away, so the code decides.
    pub fn may_write(&self, kernel: &str, index: u32) -> bool {
        let decide = || {
            let module = self.module.as_ref()?;
            let at = module.kernels.iter().position(|it| it.name == kernel)?;
            let parameter = module.kernels[at].params.get(index as usize)?;
            let Type::Pointer { .. } = module.types.resolve(parameter.ty) else {
                return Some(module.types.resolve(parameter.ty).is_output());
            };
            let mut summaries = self.summaries.lock();
            let summarize = || Summary::of(&clstep_passes::for_analysis(module, at));
            let summary = summaries.entry(at).or_insert_with(summarize);
            Some(summary.may_write(Allocation::Parameter(index)))
        };
        super::catch_panic(decide).flatten().unwrap_or(true)
    }
}

pub fn source_of(program: Id<ProgramObject>) -> Option<Arc<ProgramSource>> {
    SOURCES.get(program)
}

impl ProgramSource {
    /// Whether [`Self::build_for`] has its answer at hand.
    pub fn is_built_for(&self, device: Id<Device>) -> bool {
        let known = self.by_device.try_lock();
        known.is_some_and(|known| known.iter().any(|entry| entry.0.0 == device.0))
    }

    pub fn build_for(&self, device: Id<Device>) -> Result<Arc<DeviceBuild>> {
        let mut by_device = self.by_device.lock();
        if let Some((_, known)) = by_device.iter().find(|entry| entry.0.0 == device.0) {
            return Ok(known.clone());
        }
        let source = Source {
            linked: self.units[1..].to_vec(),
            ..self.units[0].clone()
        };
        let profile = super::device(device)?.profile(Some(&source))?;
        let (source, module) = match source.compile(&profile.target(), &[]) {
            Ok(compiled) => (compiled.source, Some(compiled.module)),
            Err(_) => (source, None),
        };
        let build = Arc::new(DeviceBuild {
            source,
            uses_sub_groups: module
                .as_ref()
                .is_some_and(|it| clstep_device::uses_sub_groups(it)),
            module,
            profile,
            summaries: Mutex::default(),
        });
        by_device.push((device, build.clone()));
        Ok(build)
    }
}

fn set_origin(program: Id<ProgramObject>, text: Option<String>, module: Option<Spirv>) {
    TEXTS.set(program, text);
    MODULES.set(program, module);
}

fn register(program: Id<ProgramObject>, units: Option<Vec<Source>>) {
    let source = |units| {
        Arc::new(ProgramSource {
            units,
            has_run: false.into(),
            by_device: Mutex::default(),
        })
    };
    SOURCES.set(program, units.filter(|units| !units.is_empty()).map(source));
}

/// Notes a unit that the driver is about to compile. Its includes are read now, since they may be
/// gone by the time of a launch.
fn register_unit(program: Id<ProgramObject>, options: Text, headers: Vec<(String, String)>) {
    if let Some(code) = MODULES.get(program) {
        let options = options.string().unwrap_or_default();
        return register(
            program,
            Some(vec![Source {
                options,
                ..source_name::of_module(code)
            }]),
        );
    }
    let Some(text) = TEXTS.get(program) else {
        return;
    };
    let options = options.string().unwrap_or_default();
    let folders = Options::parse(&options)
        .map(|parsed| parsed.include_dirs)
        .unwrap_or_default();
    let mut unit = Source {
        options,
        ..Source::new(source_name::name(&text, &folders), text)
    };
    unit.includes.headers.extend(headers);
    let read_includes = || {
        let device = *query::list(program, CL_PROGRAM_DEVICES).first()?;
        let target = super::device(device)
            .ok()?
            .profile(Some(&unit))
            .ok()?
            .target();
        let compiled = clstep_compiler::compile(&unit.input(&target).ok()?).product?;
        Some(compiled.includes().clone())
    };
    if unit.text.contains("include") || unit.options.contains("-include") {
        unit.includes = super::catch_panic(read_includes)
            .flatten()
            .unwrap_or(unit.includes);
    }
    register(program, Some(vec![unit]));
}

/// Puts back what a program was built from, if the driver has refused to build it anew.
fn restore_if_refused(
    program: Id<ProgramObject>,
    earlier: Option<Arc<ProgramSource>>,
    status: Status,
) -> Status {
    if ![
        CL_SUCCESS,
        CL_BUILD_PROGRAM_FAILURE,
        CL_COMPILE_PROGRAM_FAILURE,
    ]
    .contains(&status.0)
    {
        SOURCES.set(program, earlier);
    }
    status
}

pub fn hook(table: Table) -> Table {
    Table {
        clCreateProgramWithSource: create_with_source,
        clCreateProgramWithBinary: create_with_binary,
        clCreateProgramWithIL: create_with_il,
        clSetProgramSpecializationConstant: specialize,
        clBuildProgram: build,
        clCompileProgram: compile,
        clLinkProgram: link,
        clGetProgramInfo: info,
        clReleaseProgram: release,
        ..table
    }
}

unsafe extern "C" fn create_with_source(
    context: Id<Context>,
    count: u32,
    strings: InArray<InArray<u8>>,
    lengths: InArray<usize>,
    errcode: Out<i32>,
) -> Id<ProgramObject> {
    // SAFETY: the arguments are the program's own.
    let program =
        unsafe { (driver().clCreateProgramWithSource)(context, count, strings, lengths, errcode) };
    if !program.is_null() {
        let count = count as usize;
        // SAFETY: the program gives the count of its strings, and the length of each.
        let text = unsafe {
            join_source(
                strings.with_count(count).values(),
                lengths.with_count(count).values(),
            )
        };
        set_origin(program, text.as_deref().map(decode), None);
        register(program, None);
    }
    program
}

unsafe extern "C" fn create_with_il(
    context: Id<Context>,
    il: InArray<u8>,
    length: usize,
    errcode: Out<i32>,
) -> Id<ProgramObject> {
    // SAFETY: the arguments are the program's own.
    let program = unsafe { (driver().clCreateProgramWithIL)(context, il, length, errcode) };
    if !program.is_null() {
        // SAFETY: the program gives the length of its module.
        note_module(program, unsafe { il.with_count(length) }.values());
    }
    program
}

pub fn note_module(program: Id<ProgramObject>, module: &[u8]) {
    set_origin(program, None, spirv::words(module).ok().map(Spirv::new));
    register(program, None);
}

unsafe extern "C" fn specialize(
    program: Id<ProgramObject>,
    id: u32,
    size: usize,
    value: InArray<u8>,
) -> Status {
    // SAFETY: the arguments are the program's own.
    let status = unsafe { (driver().clSetProgramSpecializationConstant)(program, id, size, value) };
    if status.0 == CL_SUCCESS {
        // SAFETY: the program gives the size of its value.
        note_constant(program, id, unsafe { value.with_count(size) }.values());
    }
    status
}

pub fn note_constant(program: Id<ProgramObject>, id: u32, value: &[u8]) {
    MODULES.update(program, |code| code.constants.insert(id, value.into()));
}

unsafe extern "C" fn create_with_binary(
    context: Id<Context>,
    count: u32,
    devices: InArray<Id<Device>>,
    lengths: InArray<usize>,
    binaries: InArray<InArray<u8>>,
    status: OutArray<i32>,
    errcode: Out<i32>,
) -> Id<ProgramObject> {
    let create = driver().clCreateProgramWithBinary;
    // SAFETY: the arguments are the program's own.
    let program = unsafe { create(context, count, devices, lengths, binaries, status, errcode) };
    if !program.is_null() {
        let count = count as usize;
        // SAFETY: the program gives the count of its binaries, and the length of each.
        let mut binaries = unsafe {
            let lengths = lengths.with_count(count).values();
            let binaries = binaries.with_count(count).values().iter().zip(lengths);
            binaries.map(|(binary, &length)| binary.with_count(length).values())
        };
        set_origin(program, None, None);
        register(program, binaries.find_map(source_cache::load));
    }
    program
}

unsafe extern "C" fn build(
    program: Id<ProgramObject>,
    count: u32,
    devices: InArray<Id<Device>>,
    options: Text,
    notify: Callback<ProgramObject>,
    user_data: Opaque,
) -> Status {
    let extended = sink::extend_options(options);
    let options = extended.as_deref().map_or(options, Text::of);
    let earlier = source_of(program);
    register_unit(program, options, Vec::new());
    // SAFETY: the arguments are the program's own, but for the options.
    let status =
        unsafe { (driver().clBuildProgram)(program, count, devices, options, notify, user_data) };
    if status.0 == CL_SUCCESS {
        cover(program);
    }
    restore_if_refused(program, earlier, status)
}

/// Lets `--coverage` show a program of which no launch is ever compared.
fn cover(program: Id<ProgramObject>) {
    sink::cover(|| {
        let device = *query::list(program, CL_PROGRAM_DEVICES).first()?;
        super::callbacks::build_for(&source_of(program)?, device).ok()
    });
}

unsafe extern "C" fn compile(
    program: Id<ProgramObject>,
    count: u32,
    devices: InArray<Id<Device>>,
    options: Text,
    header_count: u32,
    headers: InArray<Id<ProgramObject>>,
    names: InArray<Text>,
    notify: Callback<ProgramObject>,
    user_data: Opaque,
) -> Status {
    // SAFETY: the program gives the count of its headers and their names.
    let named = unsafe {
        let names = names.with_count(header_count as usize).values();
        names
            .iter()
            .zip(headers.with_count(header_count as usize).values())
    };
    // Reversed, since the first header of a name wins.
    let named = named.rev();
    let texts = named.filter_map(|(name, &header)| name.string().zip(TEXTS.get(header)));
    let extended = sink::extend_options(options);
    let options = extended.as_deref().map_or(options, Text::of);
    let earlier = source_of(program);
    register_unit(program, options, texts.collect());
    let compile = driver().clCompileProgram;
    // SAFETY: the arguments are the program's own, but for the options.
    let status = unsafe {
        compile(
            program,
            count,
            devices,
            options,
            header_count,
            headers,
            names,
            notify,
            user_data,
        )
    };
    restore_if_refused(program, earlier, status)
}

unsafe extern "C" fn link(
    context: Id<Context>,
    count: u32,
    devices: InArray<Id<Device>>,
    options: Text,
    input_count: u32,
    inputs: InArray<Id<ProgramObject>>,
    notify: Callback<ProgramObject>,
    user_data: Opaque,
    errcode: Out<i32>,
) -> Id<ProgramObject> {
    let link = driver().clLinkProgram;
    // SAFETY: the arguments are the program's own.
    let program = unsafe {
        link(
            context,
            count,
            devices,
            options,
            input_count,
            inputs,
            notify,
            user_data,
            errcode,
        )
    };
    if !program.is_null() {
        // SAFETY: the program gives the count of its inputs.
        let inputs = unsafe { inputs.with_count(input_count as usize) };
        let units = inputs
            .values()
            .iter()
            .map(|&input| Some(source_of(input)?.units.clone()));
        set_origin(program, None, None);
        register(
            program,
            units
                .collect::<Option<Vec<_>>>()
                .map(|units| units.concat()),
        );
        cover(program);
    }
    program
}

unsafe extern "C" fn info(
    program: Id<ProgramObject>,
    name: u32,
    size: usize,
    value: OutArray<u8>,
    size_ret: Out<usize>,
) -> Status {
    // SAFETY: the arguments are the program's own.
    let status = unsafe { (driver().clGetProgramInfo)(program, name, size, value, size_ret) };
    if (name, status) == (CL_PROGRAM_BINARIES, Status(CL_SUCCESS))
        && let Some(source) = source_of(program)
    {
        let lengths = query::list::<_, usize>(program, CL_PROGRAM_BINARY_SIZES);
        // SAFETY: this is the query for binaries, and the program gives the size of its room.
        let places = unsafe { value.with_count(size).binaries() };
        for (place, length) in places.zip(lengths) {
            // SAFETY: the driver has written a binary of this length there.
            let binary = unsafe { place.with_count(length).written(length) }.values();
            if !binary.is_empty() {
                source_cache::store(binary, &source.units);
            }
        }
    }
    status
}

unsafe extern "C" fn release(program: Id<ProgramObject>) -> Status {
    TEXTS.forget_if_last(program, CL_PROGRAM_REFERENCE_COUNT);
    MODULES.forget_if_last(program, CL_PROGRAM_REFERENCE_COUNT);
    SOURCES.forget_if_last(program, CL_PROGRAM_REFERENCE_COUNT);
    // SAFETY: the arguments are the program's own.
    unsafe { (driver().clReleaseProgram)(program) }
}
