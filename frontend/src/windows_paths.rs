//! Paths in build options whose backslashes separate folders, and escape nothing.
//!
//! They are read alike on every system, so that a capture's options mean the same everywhere.

/// If the text starts with an option for such a path: that option as a shell would take it, with
/// slashes, and the text after it.
pub fn option(text: &str) -> Option<(String, &str)> {
    let word = text.strip_prefix('"').unwrap_or(text);
    let flag = ["-I", "-isystem", "-include"]
        .into_iter()
        .find(|flag| word.starts_with(flag))?;
    let value = word[flag.len()..].trim_start();
    let mut is_quoted = word.len() < text.len();
    let end = value.find(|character: char| {
        is_quoted ^= character == '"';
        character.is_whitespace() && !is_quoted
    });
    let (path, rest) = value.split_at(end.unwrap_or(value.len()));
    if is_quoted || !has_separator(path) {
        return None;
    }
    let path = path.replace('"', "").replace('\\', "/");
    Some((format!("{flag} {}", shlex::try_quote(&path).ok()?), rest))
}

/// Whether a backslash stands where no one would escape for a shell: before a name, or after a
/// drive or a dot.
fn has_separator(path: &str) -> bool {
    let singles = path.replace(r"\\", "/");
    let singles = singles.trim_start_matches('"');
    let starts_name =
        |after: &str| after.starts_with(|c: char| c.is_alphanumeric() || "._".contains(c));
    let is_root = |before: &str| matches!(before.as_bytes(), b"." | b".." | [_, b':']);
    !path.starts_with('\'')
        && (singles.split_once('\\')).is_some_and(|(before, _)| {
            is_root(before) || singles.split('\\').skip(1).any(starts_name)
        })
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use crate::Options;

    #[track_caller]
    fn check(text: &str, folders: &[&str]) {
        let options = Options::parse(&format!("{text} -w")).unwrap();
        assert!(options.no_warnings);
        assert_eq!(
            options.include_dirs,
            Vec::from_iter(folders.iter().map(PathBuf::from))
        );
    }

    #[test]
    fn backslashes_separate_folders() {
        check(
            r"-I C:\a\inc -I..\inc -isystem sub\_x",
            &["C:/a/inc", "../inc", "sub/_x"],
        );
        check(
            r#"-I "C:\Program Files\x\" -I"D:\""#,
            &["C:/Program Files/x/", "D:/"],
        );
        check(
            r"-I \\server\share -I .\ -IC:\O'Brien\",
            &["//server/share", "./", "C:/O'Brien/"],
        );
        check(r#""-IC:\a b\""#, &["C:/a b/"]);
    }

    #[test]
    fn escapes_stay_escapes() {
        check(
            r#"-I a\ b -I "c\"d" -I e\\f -I 'g\h i'"#,
            &["a b", "c\"d", r"e\f", r"g\h i"],
        );
        check(r#"-D "A= -I x\y""#, &[]);
    }
}
