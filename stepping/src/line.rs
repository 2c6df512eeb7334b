//! How users name a line of the source.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Written `[FILE:]LINE`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub file: Option<PathBuf>,
    pub number: u32,
}

impl Line {
    /// A file may be named by any end of its path.
    pub(crate) fn is(&self, file: impl AsRef<Path>, number: u32) -> bool {
        let file = file.as_ref();
        let is_file = |named: &PathBuf| file.ends_with(named) || named.ends_with(file);
        self.number == number && self.file.as_ref().is_none_or(is_file)
    }
}

impl FromStr for Line {
    type Err = String;

    fn from_str(text: &str) -> Result<Line, String> {
        let (file, number) = text
            .rsplit_once(':')
            .map_or((None, text), |(file, number)| (Some(file), number));
        let number = number
            .parse()
            .map_err(|_| format!("`{text}` is no line; write LINE or FILE:LINE"))?;
        Ok(Line {
            file: file.map(PathBuf::from),
            number,
        })
    }
}
