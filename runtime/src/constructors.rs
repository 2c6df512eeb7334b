//! Runs the constructors of a program's variables, which C++ for OpenCL puts into kernels.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::{Control, Engine, Launch, LaunchError, NdRange, Output, Program, Settings};

/// A constructor runs before the user's settings are known, and must not hang the build.
const TIME_LIMIT: Duration = Duration::from_secs(60);

const ONE_ITEM: NdRange = NdRange {
    dimensions: 1,
    global: [1; 3],
    local: [1; 3],
    offset: [0; 3],
    is_local_open: false,
};

#[derive(Default)]
struct Prints(AtomicBool);

impl Output for Prints {
    fn text(&self, bytes: &[u8]) {
        self.0.fetch_or(!bytes.is_empty(), Ordering::Relaxed);
    }
}

/// They belong to no launch that could report a finding or a print, so either refuses the program.
pub(crate) fn construct(program: Arc<Program>) -> Result<Arc<Program>, LaunchError> {
    let kernels = program.module().kernels.iter().enumerate();
    for (kernel, _) in kernels.filter(|(_, kernel)| kernel.is_constructor()) {
        let launch = Launch {
            program: program.clone(),
            kernel,
            args: Vec::new(),
            range: ONE_ITEM,
            shared: Default::default(),
        };
        let settings = Settings {
            timeout: Some(TIME_LIMIT),
            ..Settings::default()
        };
        let prints = Prints::default();
        let outcome = Engine::new(Some(1)).run(&launch, &settings, &prints, &Control::new())?;
        if let Some(finding) = outcome.findings.distinct().first() {
            let place = finding
                .location()
                .map(|at| format!("{}:{}: ", at.file, at.line));
            return Err(LaunchError::Invalid(format!(
                "{}the constructor of a program-scope variable has a fault: {}",
                place.unwrap_or_default(),
                finding.message
            )));
        }
        if prints.0.into_inner() {
            let what =
                "clstep does not support printf in the constructor of a program-scope variable";
            return Err(LaunchError::Unsupported(what.into()));
        }
    }
    Ok(program)
}
