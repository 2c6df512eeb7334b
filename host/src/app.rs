//! An app on a phone, which inherits no environment. It has a folder beside the library, in which
//! the command leaves the settings and finds the results.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{InterceptMode, settings};

/// It is also the folder of the [`SharedState`](crate::SharedState).
pub const FOLDER: &str = "clstep-layer";
pub const SETTINGS_FILE: &str = "settings.json";
/// Holds the version of a library that has refused the settings.
pub const REFUSAL_FILE: &str = "refused";

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub struct Settings {
    /// The shared state has no format that outlasts a version.
    version: String,
    variables: BTreeMap<String, String>,
}

impl Settings {
    pub fn new(variables: BTreeMap<String, String>) -> Settings {
        Settings {
            version: VERSION.into(),
            variables,
        }
    }
}

/// Lets the settings in a folder stand for this process's variables. Without any, the app is traced
/// to its stderr, which changes nothing in it.
pub fn adopt_settings(folder: &Path) {
    let file = fs::read(folder.join(SETTINGS_FILE)).ok();
    let found = file.and_then(|file| serde_json::from_slice::<Settings>(&file).ok());
    settings::provide(match found {
        Some(found) if found.version == VERSION => found.variables,
        _ => {
            // Where there is no folder, no command waits for an answer.
            let _ = fs::write(folder.join(REFUSAL_FILE), VERSION);
            let trace = InterceptMode::Trace.name();
            [(InterceptMode::VARIABLE.into(), trace.into())].into()
        }
    });
}
