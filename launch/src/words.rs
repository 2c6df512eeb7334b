//! Quoting for shells.

use std::ffi::OsStr;

use clstep_os::Shell;

/// Words as one would type them into this system's shell, quoted only where they must be.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    match Shell::NATIVE {
        Shell::Posix => posix_words(words),
        Shell::Windows => {
            let quote = |word: &OsStr| windows_word(&word.to_string_lossy());
            Vec::from_iter(words.into_iter().map(|word| quote(word.as_ref()))).join(" ")
        }
    }
}

/// PowerShell and cmd have only double quotes in common, and both leave backslashes to the program.
fn windows_word(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "=,:/\\.+-_".contains(c);
    // PowerShell would split `-I..` at the dot.
    let is_split = word.starts_with('-') && !word.starts_with("--") && word.contains(['.', ':']);
    if !word.is_empty() && word.chars().all(is_plain) && !is_split {
        return word.into();
    }
    // Backslashes before a quote count half.
    let parts = word.split('"').map(|part| {
        let backslashes = &part[part.trim_end_matches('\\').len()..];
        format!("{part}{backslashes}")
    });
    format!("\"{}\"", Vec::from_iter(parts).join("\\\""))
}

/// The same for a POSIX shell, and so for a string of build options.
pub fn posix_words(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let quoted = words.into_iter().map(|word| {
        let word = word.as_ref().to_string_lossy();
        let is_plain = |c: char| c.is_alphanumeric() || "=,:@/.+-_".contains(c);
        match !word.is_empty() && word.chars().all(is_plain) {
            true => word.into_owned(),
            false => shlex::Quoter::new()
                .allow_nul(true)
                .quote(&word)
                .unwrap_or_default()
                .into(),
        }
    });
    quoted.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_for_windows() {
        let words = [
            r"C:\a\k.cl",
            r"C:\a b\",
            r#"-DS=\"s""#,
            "-I..",
            "--at=k.cl:7",
            "",
        ];
        let quoted = r#"C:\a\k.cl "C:\a b\\" "-DS=\\\"s\"" "-I.." --at=k.cl:7 """#;
        assert_eq!(words.map(windows_word).join(" "), quoted);
    }
}
