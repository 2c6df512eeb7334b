//! The programs that the host has built.

use std::path::Path;
use std::sync::{Arc, Weak};

use clstep_compiler::Linked;
use clstep_runtime::{LaunchError, Program};

use crate::DebugProgram;

#[derive(Default)]
pub struct Programs {
    /// Those that are not prepared for debugging yet. That waits for the next selected launch.
    built: Vec<(Weak<Program>, Linked)>,
    loaded: Vec<(Weak<Program>, Arc<DebugProgram>)>,
}

impl Programs {
    pub fn add(&mut self, program: &Arc<Program>, linked: &Linked) {
        self.built.retain(|(program, _)| program.strong_count() > 0);
        self.built.push((Arc::downgrade(program), linked.clone()));
    }

    /// Loads one more program, if any is new. Debuggers take the source of the last one for the
    /// default, so `launched` comes last.
    pub fn load_next(
        &mut self,
        launched: Option<&Arc<Program>>,
        folder: &Path,
    ) -> Result<Option<Arc<DebugProgram>>, LaunchError> {
        self.built
            .sort_by_key(|(program, _)| Some(program.as_ptr()) != launched.map(Arc::as_ptr));
        while let Some((program, linked)) = self.built.pop() {
            if let Some(alive) = program.upgrade() {
                let loaded = Arc::new(DebugProgram::new(&alive, linked, folder)?);
                self.loaded.push((program, loaded.clone()));
                return Ok(Some(loaded));
            }
        }
        Ok(None)
    }

    pub fn of(&self, wanted: &Arc<Program>) -> Result<Arc<DebugProgram>, LaunchError> {
        let mut loaded = self.loaded.iter();
        let found = loaded.rfind(|(program, it)| {
            program.as_ptr() == Arc::as_ptr(wanted) || Arc::ptr_eq(&it.instrumented, wanted)
        });
        let unknown = || LaunchError::Internal("the program is unknown".into());
        found.map(|(_, loaded)| loaded.clone()).ok_or_else(unknown)
    }
}
