//! The emulator's program binaries.
//!
//! A binary holds source, not code: the text or SPIR-V, options and includes of each unit. So a cached
//! program can be checked and debugged like a fresh one, and a binary stays valid for every later clstep.

use std::collections::BTreeMap;

use clstep_compiler::spirv::Code;
use clstep_compiler::{IncludedFile, Includes};
use clstep_launch::Source;
use serde::{Deserialize, Serialize};

const MAGIC: &[u8] = b"clstep program binary\n";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BinaryType {
    Object,
    Library,
    Executable,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(rename = "type")]
    binary_type: BinaryType,
    units: Vec<StoredUnit>,
}

#[derive(Serialize, Deserialize)]
struct StoredUnit {
    name: String,
    text: String,
    options: String,
    headers: BTreeMap<String, String>,
    /// The name in the directive, the path and the text of each file that was included.
    files: Option<Vec<[String; 3]>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spirv: Option<Code>,
}

pub fn encode<'a>(binary_type: BinaryType, units: impl IntoIterator<Item = &'a Source>) -> Vec<u8> {
    let store = |unit: &Source| {
        let Source {
            name,
            text,
            options,
            includes: Includes { headers, files },
            spirv,
            ..
        } = unit.clone();
        let file = |IncludedFile { name, path, text }| [name, path, text];
        let files = files.map(|files| files.into_iter().map(file).collect());
        StoredUnit {
            name,
            text,
            options,
            headers,
            files,
            spirv,
        }
    };
    let stored = Stored {
        version: VERSION,
        binary_type,
        units: units.into_iter().map(store).collect(),
    };
    [
        MAGIC,
        &serde_json::to_vec(&stored).expect("a binary is plain data"),
    ]
    .concat()
}

pub fn decode(bytes: &[u8]) -> Option<(BinaryType, Vec<Source>)> {
    // A program may hand back its whole cache entry, with whatever it padded the binary with.
    let mut values = serde_json::Deserializer::from_slice(bytes.strip_prefix(MAGIC)?).into_iter();
    let stored: Stored = values.next()?.ok()?;
    let load = |StoredUnit {
                    name,
                    text,
                    options,
                    headers,
                    files,
                    spirv,
                }| {
        let file = |[name, path, text]: [String; 3]| IncludedFile { name, path, text };
        let files = files.map(|files: Vec<_>| files.into_iter().map(file).collect());
        Source {
            name,
            text,
            options,
            includes: Includes { headers, files },
            spirv,
            ..Source::default()
        }
    };
    let units = stored.units.into_iter().map(load).collect();
    (stored.version == VERSION).then_some((stored.binary_type, units))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = concat!(
        "clstep program binary\n",
        r#"{"version":1,"type":"object","units":[{"name":"a.cl","text":"x","options":"-DN=1","#,
        r#""headers":{"h":"y"},"files":[["b.h","inc/b.h","z"]]}]}"#,
    );

    #[test]
    fn version_1_reads_back() {
        let (binary_type, units) = decode(VERSION_1.as_bytes()).unwrap();
        assert_eq!(units[0].includes.files.as_ref().unwrap()[0].path, "inc/b.h");
        assert_eq!(encode(binary_type, &units), VERSION_1.as_bytes());
    }

    #[test]
    fn short_and_later_binaries_are_refused() {
        assert!(decode(&VERSION_1.as_bytes()[..60]).is_none());
        assert!(decode(VERSION_1.replace("\":1,", "\":2,").as_bytes()).is_none());
    }
}
