//! The files that a launch is read from, so that no output replaces one.

use std::path::PathBuf;

use crate::{Compiled, NamedValue, Source, Value};

impl NamedValue {
    /// The files that it names with `@`.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut values) = (Vec::new(), vec![&self.value]);
        while let Some(value) = values.pop() {
            match value {
                Value::Word(word) => {
                    files.extend(word.strip_prefix('@').map(|it| self.folder.join(it)))
                }
                Value::List(items) => values.extend(items),
                Value::Table(table) => values.extend(table.values()),
                Value::Bytes(_) => {}
            }
        }
        files
    }
}

impl Compiled {
    /// Those of its source, and those that a module says it was made from.
    pub fn files(&self) -> Vec<PathBuf> {
        let named = self
            .module
            .sources
            .iter()
            .map(|(_, file)| PathBuf::from(&*file.name));
        let named = named.filter(|_| self.source.spirv.is_some());
        named.chain(self.source.files()).collect()
    }
}

impl Source {
    /// The files of its units, and those that they are known to include.
    pub fn files(&self) -> Vec<PathBuf> {
        let included = self.includes.files.iter().flatten().map(|file| &file.path);
        let own = included.chain([&self.name]).map(PathBuf::from);
        own.chain(self.linked.iter().flat_map(Source::files))
            .collect()
    }
}
