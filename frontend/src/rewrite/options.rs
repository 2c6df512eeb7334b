//! Build options, as they are handed to a driver.

use std::path::PathBuf;

use crate::Options;

/// Options taken apart so that none needs quoting, on which drivers disagree.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct PortableOptions {
    /// Directives in place of `-D`, `-U` and `-include`, to be put before the source.
    pub prelude: String,
    pub include_dirs: Vec<PathBuf>,
    /// All other words.
    pub flags: Vec<String>,
}

impl PortableOptions {
    pub fn new(options: &str) -> PortableOptions {
        let mut portable = PortableOptions::default();
        let mut words = Options::words(options).unwrap_or_default().into_iter();
        while let Some(word) = words.next() {
            let flags = ["-include", "-isystem", "-I", "-D", "-U"];
            let Some(flag) = flags.into_iter().find(|flag| word.starts_with(flag)) else {
                portable.flags.push(word);
                continue;
            };
            let value = match &word[flag.len()..] {
                "" => words.next().unwrap_or_default(),
                attached => attached.into(),
            };
            let (name, body) = value.split_once('=').unwrap_or((&value, "1"));
            match flag {
                "-D" => portable.prelude += &format!("#define {name} {body}\n"),
                "-U" => portable.prelude += &format!("#undef {name}\n"),
                "-include" => portable.prelude += &format!("#include \"{value}\"\n"),
                _ => portable.include_dirs.push(value.into()),
            }
        }
        if !portable.prelude.is_empty() {
            portable.prelude += "#line 1\n";
        }
        portable
    }
}

/// The same options, for a rewritten source whose warnings are not the user's.
pub fn without_warnings(options: &str) -> String {
    let words = Options::words(options).unwrap_or_default();
    let kept = words.iter().filter(|word| !word.starts_with("-Werror"));
    shlex::try_join(kept.map(String::as_str).chain(["-w"])).unwrap_or_default()
}
