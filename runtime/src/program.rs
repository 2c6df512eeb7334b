//! A built program.

use std::sync::Arc;

use clstep_ir::{Module, Verified};

use crate::{Buffer, OutOfMemory};

#[derive(Debug)]
pub struct Program {
    module: Verified,
}

impl Program {
    pub fn new(module: Verified) -> Result<Arc<Program>, OutOfMemory> {
        Ok(Arc::new(Program { module }))
    }

    /// A program that shares this one's program-scope variables. `module` must be a rewritten copy
    /// of this one's that keeps them.
    pub fn with_module(&self, module: Verified) -> Result<Arc<Program>, OutOfMemory> {
        Program::new(module)
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The index of a kernel.
    pub fn find_kernel(&self, name: &str) -> Option<usize> {
        self.module.kernels.iter().position(|kernel| kernel.name == name)
    }

    /// The bytes that a kernel's variables, and those of its callees, take in an address space.
    pub fn memory_used(&self, _kernel: usize, _space: clstep_ir::Space) -> u64 {
        todo!()
    }

    /// The storage of a program-scope variable, which lasts from launch to launch.
    pub fn storage(&self, _variable: clstep_ir::VarId) -> Option<&Arc<Buffer>> {
        todo!()
    }
}
