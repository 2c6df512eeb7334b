//! Kernel objects, and the arguments that have been set on them.

use std::sync::{Arc, Weak};

use clstep_builtins::image::Image;
use clstep_ir::{Space, Types};
use clstep_runtime::{self as runtime, Argument, Buffer, View};
use parking_lot::Mutex;

use super::objects::{self, Handle};
use super::{Error, Memory, ProgramObject, Result};
use crate::abi::*;

pub struct Kernel {
    pub handle: Handle<Kernel>,
    pub program: Arc<ProgramObject>,
    pub executable: Arc<runtime::Program>,
    /// Among the executable's kernels.
    pub index: usize,
    pub arguments: Mutex<Vec<Option<KernelArgument>>>,
    /// The program counts these, and refuses to be built again while there are any.
    _attachment: Arc<()>,
}

/// What `clSetKernelArg` has been given.
#[derive(Clone)]
pub enum KernelArgument {
    Plain(Argument),
    /// A pointer to shared memory.
    Address(u64),
    /// A kernel holds no reference to its arguments, so the size and layout are kept in case
    /// the object is released.
    Memory {
        object: Weak<Memory>,
        size: u64,
        image: Option<Image>,
    },
}

/// An argument of an enqueued launch, which does hold a reference.
pub enum BoundArgument {
    Plain(Argument),
    Address(u64),
    Memory(Arc<Memory>),
}

impl Kernel {
    pub fn create(
        program: Arc<ProgramObject>,
        executable: Arc<runtime::Program>,
        index: usize,
        arguments: Option<Vec<Option<KernelArgument>>>,
    ) -> Id<Kernel> {
        let count = executable.module().kernels[index].params.len();
        objects::publish(|handle| Kernel {
            handle,
            _attachment: program.attachment.clone(),
            program,
            executable,
            index,
            arguments: Mutex::new(arguments.unwrap_or_else(|| vec![None; count])),
        })
    }

    pub fn signature(&self) -> &clstep_ir::Kernel {
        &self.executable.module().kernels[self.index]
    }

    pub fn types(&self) -> &Types {
        &self.executable.module().types
    }

    /// A parameter as messages name it.
    pub fn describe(&self, index: usize) -> String {
        let clstep_ir::Kernel { name, params, .. } = self.signature();
        let ty = self.types().name(params[index].ty);
        let gap = if ty.ends_with('*') { "" } else { " " };
        format!(
            "argument {index} of `{name}`, `{ty}{gap}{}`",
            params[index].name
        )
    }

    /// The bytes of its local variables and of the local arguments set so far.
    pub fn local_memory(&self) -> u64 {
        let size = |setting: &Option<KernelArgument>| match setting {
            Some(KernelArgument::Plain(Argument::Local(size))) => *size,
            _ => 0,
        };
        let variables = self.executable.memory_used(self.index, Space::Local);
        self.arguments
            .lock()
            .iter()
            .map(size)
            .fold(variables, u64::saturating_add)
    }

    /// The arguments as they are now.
    pub fn bind(&self) -> Result<Vec<BoundArgument>> {
        let bind = |(index, setting): (_, &Option<KernelArgument>)| match setting {
            Some(setting) => setting.bind(),
            None => {
                let reason = format!("{}, has not been set", self.describe(index));
                Err(Error::new(CL_INVALID_KERNEL_ARGS, reason))
            }
        };
        self.arguments.lock().iter().enumerate().map(bind).collect()
    }
}

impl KernelArgument {
    pub fn memory(memory: &Arc<Memory>) -> Self {
        KernelArgument::Memory {
            object: Arc::downgrade(memory),
            size: memory.size,
            image: memory.image,
        }
    }

    fn bind(&self) -> Result<BoundArgument> {
        match self {
            KernelArgument::Plain(argument) => Ok(BoundArgument::Plain(argument.clone())),
            KernelArgument::Address(address) => Ok(BoundArgument::Address(*address)),
            KernelArgument::Memory {
                object,
                size,
                image,
            } => match object.upgrade() {
                Some(memory) => Ok(BoundArgument::Memory(memory)),
                // The launch goes ahead, and is at fault only if it touches this argument.
                None => {
                    let zeros = Buffer::uninitialized(*size)?;
                    zeros.mark_written(0..*size);
                    let view = View {
                        is_released: true,
                        ..View::whole(zeros)
                    };
                    Ok(BoundArgument::Plain(argument(view, *image)))
                }
            },
        }
    }
}

impl BoundArgument {
    pub fn memory(&self) -> Option<&Memory> {
        match self {
            BoundArgument::Plain(_) | BoundArgument::Address(_) => None,
            BoundArgument::Memory(memory) => Some(memory),
        }
    }

    pub fn argument(&self) -> Argument {
        match self {
            BoundArgument::Plain(argument) => argument.clone(),
            BoundArgument::Address(address) => clstep_emulator::shared::pointer_argument(*address),
            BoundArgument::Memory(memory) => argument(memory.view(), memory.image),
        }
    }
}

fn argument(view: View, image: Option<Image>) -> Argument {
    match image {
        Some(image) => Argument::Image(view, image),
        None => Argument::Buffer(view),
    }
}
