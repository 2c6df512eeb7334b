//! Building, compiling and linking programs. Each is over when its call returns.

use std::collections::BTreeMap;

use clstep_compiler::{Includes, Options, decode};
use clstep_ir::Space;
use clstep_launch::Source;

use super::{Info, device};
use crate::abi::*;
use crate::binary::BinaryType;
use crate::core::*;
use crate::source_name;

/// What all three calls are given.
pub struct Request {
    options: Option<String>,
    notify: Callback<ProgramObject>,
    user_data: Opaque,
}

impl Request {
    pub fn new(
        devices: List<Id<Device>>,
        options: Text,
        notify: Callback<ProgramObject>,
        user_data: Opaque,
    ) -> Result<Self> {
        if devices.count() > 0 || !devices.is_null() {
            device::check_list(devices.values())?;
        }
        super::check_callback(notify.is_some(), user_data)?;
        Ok(Self {
            options: options.string(),
            notify,
            user_data,
        })
    }

    /// The program's text or SPIR-V as a unit. Bad options get `code`, and an entry in the log.
    fn source(&self, program: &ProgramObject, code: i32) -> Result<Source> {
        let options = self.options.clone().unwrap_or_default();
        match Options::parse(&options) {
            Ok(_) if let Some(il) = &program.il => Ok(Source {
                options,
                ..source_name::of_module(il.code.lock().clone())
            }),
            Ok(Options { include_dirs, .. }) => {
                let text = decode(program.text.as_deref().unwrap_or_default());
                Ok(Source {
                    options,
                    ..Source::new(source_name::name(&text, &include_dirs), text)
                })
            }
            Err(error) => {
                let log = format!("error: {error}\n");
                *program.state.lock() = Build {
                    has_succeeded: Some(false),
                    options: Some(options),
                    log,
                    product: None,
                };
                Err(Error::new(code, error.to_string()))
            }
        }
    }

    /// Makes the program's product. A failure gets `code`.
    fn run(self, program: &ProgramObject, product: Product, code: i32) -> Result<()> {
        let build = product.build(self.options);
        let failure = build.product.is_none().then(|| first_error(&build.log));
        *program.state.lock() = build;
        if let Some(notify) = self.notify {
            notify(program.handle.id(), self.user_data);
        }
        failure.map_or(Ok(()), |reason| Err(Error::new(code, reason)))
    }
}

/// The first error of a build log and its place, on one line.
fn first_error(log: &str) -> String {
    let mut lines = log.lines().skip_while(|line| !line.starts_with("error"));
    let message = lines
        .next()
        .and_then(|line| line.split_once(": "))
        .map_or(log, |split| split.1);
    match lines
        .next()
        .and_then(|line| line.trim_start().split_once(' '))
    {
        Some((_arrow, place)) if place.contains(':') => format!("{place}: {message}"),
        _ => message.to_owned(),
    }
}

fn check_has_no_kernels(program: &ProgramObject) -> Result<()> {
    require!(
        !program.has_kernels(),
        CL_INVALID_OPERATION,
        "kernels of the program still exist"
    );
    Ok(())
}

pub fn build(id: Id<ProgramObject>, request: Request) -> Result<()> {
    let program = id.get()?;
    check_has_no_kernels(&program)?;
    let product = if program.has_code() {
        let source = request.source(&program, CL_INVALID_BUILD_OPTIONS)?;
        Product::new(BinaryType::Executable, vec![source])
    } else if let Some(loaded) = &program.state.lock().product {
        Product::of_parts(BinaryType::Executable, loaded.parts.clone())
    } else {
        fail!(
            CL_INVALID_OPERATION,
            "the program has neither source nor binary"
        );
    };
    request.run(&program, product, CL_BUILD_PROGRAM_FAILURE)
}

pub fn compile(
    id: Id<ProgramObject>,
    request: Request,
    headers: List<Id<ProgramObject>>,
    names: List<Text>,
) -> Result<()> {
    let count = headers.count();
    let program = id.get()?;
    require!(
        headers.is_null() == (count == 0) && names.is_null() == (count == 0),
        CL_INVALID_VALUE,
        "num_input_headers is {count}, so the headers and their names must {}be null",
        if count == 0 { "" } else { "not " }
    );
    let mut texts = BTreeMap::new();
    for (header, name) in headers.values().iter().zip(names.values()) {
        let Some((name, text)) = name.string().zip(header.get()?.text.as_deref().map(decode))
        else {
            fail!(CL_INVALID_VALUE, "a header has no name or no source");
        };
        texts.entry(name).or_insert(text);
    }
    check_has_no_kernels(&program)?;
    require!(
        program.has_code(),
        CL_INVALID_OPERATION,
        "the program has no source"
    );
    let mut source = request.source(&program, CL_INVALID_COMPILER_OPTIONS)?;
    source.includes = Includes {
        headers: texts,
        files: None,
    };
    let product = Product::new(BinaryType::Object, vec![source]);
    request.run(&program, product, CL_COMPILE_PROGRAM_FAILURE)
}

pub fn link(
    context: Id<Context>,
    request: Request,
    inputs: &[Id<ProgramObject>],
) -> Result<Id<ProgramObject>> {
    let context = context.get()?;
    require!(
        !inputs.is_empty(),
        CL_INVALID_VALUE,
        "the list of programs is null or empty"
    );
    let inputs = inputs
        .iter()
        .map(|input| input.get())
        .collect::<Result<Vec<_>>>()?;
    let options = Options::parse_link(request.options.as_deref().unwrap_or_default())
        .map_err(|error| Error::new(CL_INVALID_LINKER_OPTIONS, error.to_string()))?;
    let mut parts = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        match &input.state.lock().product {
            Some(product) if product.binary_type != BinaryType::Executable => {
                parts.extend_from_slice(&product.parts);
            }
            _ => fail!(
                CL_INVALID_OPERATION,
                "input {index} is neither a compiled object nor a library"
            ),
        }
    }
    let binary_type = if options.create_library {
        BinaryType::Library
    } else {
        BinaryType::Executable
    };
    let id = ProgramObject::create(context, None, Build::default());
    let product = Product::of_parts(binary_type, parts);
    // After a failure the program is given all the same, for its log.
    let linked = request.run(&*id.get()?, product, CL_LINK_PROGRAM_FAILURE);
    linked.map(|()| id).map_err(|error| Error {
        object: id.0,
        ..error
    })
}

pub fn info(id: Id<ProgramObject>, device: Id<Device>, name: u32) -> Result<Info> {
    let program = id.get()?;
    device::check(device)?;
    if name == CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE {
        return Ok(Info::size(program.executable().map_or(0, |executable| {
            let module = executable.module();
            let globals = module
                .variables
                .values()
                .filter(|it| it.space == Space::Global);
            globals.map(|variable| module.types.size(variable.ty)).sum()
        })));
    }
    let build = program.state.lock();
    Ok(match name {
        CL_PROGRAM_BUILD_STATUS => Info::of(match build.has_succeeded {
            None => CL_BUILD_NONE,
            Some(false) => CL_BUILD_ERROR,
            Some(true) => CL_BUILD_SUCCESS,
        }),
        CL_PROGRAM_BUILD_OPTIONS => Info::text(build.options.as_deref().unwrap_or_default()),
        CL_PROGRAM_BUILD_LOG => Info::text(&build.log),
        CL_PROGRAM_BINARY_TYPE => Info::of(match build.product.as_ref().map(|it| it.binary_type) {
            None => CL_PROGRAM_BINARY_TYPE_NONE,
            Some(BinaryType::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some(BinaryType::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some(BinaryType::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }),
        _ => return Err(Error::unknown_query()),
    })
}
