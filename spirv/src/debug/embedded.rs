//! The source text and the checksums that a module carries.

use rustc_hash::FxHashMap;

use super::entries::{Entry, tag};
use crate::Declarations;
use crate::names::Op;

/// LLVM's translator puts a checksum where the text belongs, and any text after it.
const MD5_PREFIX: &str = "//__CSK_MD5:";
const MD5_DIGITS: usize = 32;
/// All the `#line` directives of a module may skip this many lines.
const MAX_SKIPPED_LINES: usize = 1 << 20;

#[derive(Default)]
pub struct Embedded {
    /// Empty if there is none. Its lines have the numbers that the module uses.
    pub text: String,
    pub md5: Option<String>,
}

/// By path.
pub fn read(declarations: &Declarations) -> FxHashMap<String, Embedded> {
    let binary = declarations.binary;
    let mut sources: Vec<(&str, Embedded)> = Vec::new();
    for inst in binary.globals() {
        let literal = |index| inst.string(index).map(|it| it.0).unwrap_or_default();
        let entry = Entry::of(declarations, inst);
        let more = match (inst.op, entry.map(|it| (it.tag, it))) {
            (Op::Source, _) => {
                let path = inst.word(2).ok().and_then(|it| binary.string(it));
                sources.push((path.unwrap_or_default(), Embedded::default()));
                literal(3)
            }
            (Op::SourceContinued, _) => literal(0),
            (_, Some((tag::SOURCE, entry))) => {
                let (md5, text) = checksum_and_text(entry);
                let (md5, none) = (md5.map(String::from), String::new());
                sources.push((entry.name(), Embedded { text: none, md5 }));
                text.into()
            }
            (_, Some((tag::SOURCE_CONTINUED, entry))) => entry.name().into(),
            _ => continue,
        };
        if let Some((_, last)) = sources.last_mut() {
            last.text += &more;
        }
    }

    let mut files = FxHashMap::<String, Embedded>::default();
    let mut room = MAX_SKIPPED_LINES;
    for (path, source) in sources {
        let file = files.entry(path.into()).or_default();
        file.md5 = file.md5.take().or(source.md5);
        for (name, text) in renumbered(path, &source.text, &mut room) {
            let file = files.entry(name.into()).or_default();
            if !text.is_empty() && (name == path || file.text.is_empty()) {
                file.text = text;
            }
        }
    }
    files
}

fn checksum_and_text(source: Entry<'_>) -> (Option<&str>, &str) {
    const MD5: u64 = 0;
    // Version 200 has the kind and the value of a checksum before the text.
    if let Some(kind) = source.constant(1) {
        let md5 = source.string(2).filter(|_| kind == MD5);
        return (md5, source.string(3).unwrap_or_default());
    }
    let text = source.string(1).unwrap_or_default();
    let marked = text.strip_prefix(MD5_PREFIX);
    match marked.and_then(|it| it.split_at_checked(MD5_DIGITS)) {
        Some((md5, rest)) => (Some(md5), rest),
        None if text.starts_with("//__CSK_") => (None, ""),
        None => (None, text),
    }
}

/// Lays a text out as its `#line` directives number it, for each file that they name. glslang puts
/// one after a preamble of its own.
fn renumbered<'a>(path: &'a str, text: &'a str, room: &mut usize) -> Vec<(&'a str, String)> {
    let mut files = FxHashMap::<&str, Vec<&str>>::default();
    let (mut name, mut index) = (path, 0);
    for line in text.split_inclusive('\n') {
        if let Some((number, file)) = line_directive(line) {
            (name, index) = (file.unwrap_or(name), number.saturating_sub(1));
            continue;
        }
        let lines = files.entry(name).or_default();
        let Some(left) = room.checked_sub(index.saturating_sub(lines.len())) else {
            return Vec::new();
        };
        *room = left;
        lines.resize(lines.len().max(index + 1), "\n");
        lines[index] = line;
        index += 1;
    }
    let join = |lines: Vec<&str>| {
        let ended = |line: &&str| [line.strip_suffix('\n').unwrap_or(line), "\n"].concat();
        lines.iter().map(ended).collect()
    };
    let files = files.into_iter();
    files.map(|(name, lines)| (name, join(lines))).collect()
}

fn line_directive(line: &str) -> Option<(usize, Option<&str>)> {
    let rest = line.trim().strip_prefix('#')?.trim_start();
    let rest = rest.strip_prefix("line")?.trim_start();
    let number = rest.split_whitespace().next()?.parse::<u32>().ok()?;
    Some((number as usize, rest.split('"').nth(1)))
}
