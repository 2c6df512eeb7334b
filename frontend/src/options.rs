//! The option strings of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use std::path::PathBuf;

use crate::windows_paths;

/// A version of OpenCL C.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub enum Standard {
    Cl1_0,
    Cl1_1,
    #[default]
    Cl1_2,
    Cl2_0,
    Cl3_0,
}

impl Standard {
    /// The value of `__OPENCL_C_VERSION__`.
    pub fn number(self) -> u32 {
        match self {
            Standard::Cl1_0 => 100,
            Standard::Cl1_1 => 110,
            Standard::Cl1_2 => 120,
            Standard::Cl2_0 => 200,
            Standard::Cl3_0 => 300,
        }
    }

    fn parse(name: &str) -> Result<Standard, OptionError> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "CL" | "CL1.0" => Standard::Cl1_0,
            "CL1.1" => Standard::Cl1_1,
            "CL1.2" => Standard::Cl1_2,
            "CL2.0" => Standard::Cl2_0,
            "CL3.0" => Standard::Cl3_0,
            _ => return Err(OptionError::Standard(name.to_owned())),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum MacroOption {
    /// `-D`. The name of a function-like macro includes its parameters: `MAX(a,b)`.
    Define { name: String, value: String },
    /// `-U`.
    Undefine(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("unknown build option '{0}'")]
    Unknown(String),
    #[error("the build option '{0}' needs a value")]
    MissingValue(String),
    #[error("'{0}' is not a macro name")]
    MacroName(String),
    #[error("unsupported language '{0}': choose CL1.0, CL1.1, CL1.2, CL2.0 or CL3.0")]
    Standard(String),
    #[error("the build options end inside a quotation or after a backslash")]
    Quoting,
    #[error("'{0}' is an option of the linker, not of the compiler")]
    LinkerOnly(String),
    #[error("'{0}' is an option of the compiler, not of the linker")]
    CompilerOnly(String),
    #[error("'-enable-link-options' needs '-create-library'")]
    LinkOptionsWithoutLibrary,
}

/// What an option string asks for. Options that only tune optimisation leave no trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Options {
    pub standard: Standard,
    /// `-D` and `-U`, in order.
    pub macros: Vec<MacroOption>,
    /// `-I`, in order.
    pub include_dirs: Vec<PathBuf>,
    /// `-include`: headers that are read before the source.
    pub forced_includes: Vec<String>,
    /// `-w`.
    pub no_warnings: bool,
    /// `-Werror`.
    pub warnings_are_errors: bool,
    pub single_precision_constant: bool,
    pub correctly_rounded_divide_sqrt: bool,
    pub denorms_are_zero: bool,
    /// Also set by the options that imply it, as are the next two.
    pub mad_enable: bool,
    pub unsafe_math_optimizations: bool,
    pub finite_math_only: bool,
    pub fast_relaxed_math: bool,
    pub uniform_work_group_size: bool,
    pub kernel_arg_info: bool,
    pub create_library: bool,
    pub enable_link_options: bool,
}

/// Prefixes of the vendors' options for optimisation, warnings and dumps.
const IGNORED_PREFIXES: &[&str] = &[
    "-cl-nv-",
    "-cl-intel-",
    "-cl-arm-",
    "-cl-amd-",
    "-cl-qcom-",
    "-qcom-",
    "-nv-",
    "-save-temps",
    "-fbin-",
    "-fno-",
    "-ffp-contract=",
    "-funroll",
    "-W",
];

impl Options {
    /// Splits options as a shell would, except that a character constant in a macro's value keeps
    /// its quotes, as it does on devices, and that a folder may be written as on Windows.
    pub fn words(text: &str) -> Result<Vec<String>, OptionError> {
        shlex::split(&escape_literals(text)).ok_or(OptionError::Quoting)
    }

    /// Parses the options of a build or a compilation.
    pub fn parse(text: &str) -> Result<Options, OptionError> {
        let mut options = Options::default();
        let mut words = Options::words(text)?.into_iter();
        while let Some(word) = words.next() {
            if options.math_option(&word) || options.compiler_option(&word, &mut words)? {
                continue;
            }
            return Err(if options.linker_option(&word) {
                OptionError::LinkerOnly(word)
            } else {
                OptionError::Unknown(word)
            });
        }
        Ok(options)
    }

    /// Parses the options of `clLinkProgram`.
    pub fn parse_link(text: &str) -> Result<Options, OptionError> {
        let mut options = Options::default();
        let mut words = Options::words(text)?.into_iter();
        while let Some(word) = words.next() {
            if options.math_option(&word) || options.linker_option(&word) {
                continue;
            }
            return Err(match options.compiler_option(&word, &mut words) {
                Ok(false) => OptionError::Unknown(word),
                _ => OptionError::CompilerOnly(word),
            });
        }
        if options.enable_link_options && !options.create_library {
            return Err(OptionError::LinkOptionsWithoutLibrary);
        }
        Ok(options)
    }

    /// The words for those of them that decide whether a source compiles.
    pub fn essential_words(&self) -> Vec<String> {
        let version = self.standard.number() / 10;
        let mut words = vec![format!("-cl-std=CL{}.{}", version / 10, version % 10)];
        words.extend(self.macros.iter().map(|option| match option {
            MacroOption::Define { name, value } => format!("-D{name}={value}"),
            MacroOption::Undefine(name) => format!("-U{name}"),
        }));
        words.extend((self.include_dirs.iter()).map(|folder| format!("-I{}", folder.display())));
        words.extend((self.forced_includes.iter()).flat_map(|it| ["-include".into(), it.clone()]));
        let switches = [
            (
                self.single_precision_constant,
                "-cl-single-precision-constant",
            ),
            (self.fast_relaxed_math, "-cl-fast-relaxed-math"),
        ];
        words.extend(switches.iter().filter(|it| it.0).map(|it| it.1.into()));
        words
    }

    /// Takes an option that the compiler and the linker share.
    fn math_option(&mut self, word: &str) -> bool {
        match word {
            "-cl-finite-math-only" => self.finite_math_only = true,
            "-cl-unsafe-math-optimizations" => {
                self.unsafe_math_optimizations = true;
                self.mad_enable = true;
            }
            "-cl-fast-relaxed-math" => {
                self.fast_relaxed_math = true;
                self.finite_math_only = true;
                self.unsafe_math_optimizations = true;
                self.mad_enable = true;
            }
            // The specification spells this option both ways.
            "-cl-no-signed-zeros" | "-cl-no-signed-zeroes" => {}
            "-cl-denorms-are-zero" => self.denorms_are_zero = true,
            "-cl-no-subgroup-ifp" | "-g" | "" => {}
            _ => return false,
        }
        true
    }

    fn linker_option(&mut self, word: &str) -> bool {
        match word {
            "-create-library" => self.create_library = true,
            "-enable-link-options" => self.enable_link_options = true,
            _ => return false,
        }
        true
    }

    fn compiler_option(
        &mut self,
        word: &str,
        rest: &mut impl Iterator<Item = String>,
    ) -> Result<bool, OptionError> {
        let mut value_of = |flag: &str| match &word[flag.len()..] {
            "" => rest
                .next()
                .ok_or_else(|| OptionError::MissingValue(flag.to_owned())),
            attached => Ok(attached.to_owned()),
        };
        match word {
            "-w" => self.no_warnings = true,
            "-Werror" => self.warnings_are_errors = true,
            "-cl-single-precision-constant" => self.single_precision_constant = true,
            "-cl-fp32-correctly-rounded-divide-sqrt" => self.correctly_rounded_divide_sqrt = true,
            "-cl-mad-enable" => self.mad_enable = true,
            "-cl-uniform-work-group-size" => self.uniform_work_group_size = true,
            "-cl-kernel-arg-info" => self.kernel_arg_info = true,
            "-cl-opt-disable" | "-cl-strict-aliasing" | "-gline-tables-only" | "-ffast-math" => {}
            "-O" | "-O0" | "-O1" | "-O2" | "-O3" | "-O4" | "-O5" | "-Os" | "-Oz" => {}
            "-include" => self.forced_includes.push(value_of(word)?),
            "-isystem" => self.include_dirs.push(value_of(word)?.into()),
            _ if word.starts_with("-I") => self.include_dirs.push(value_of("-I")?.into()),
            _ if word.starts_with("-D") => {
                let definition = value_of("-D")?;
                let (name, value) = definition.split_once('=').unwrap_or((&definition, "1"));
                self.macros.push(MacroOption::Define {
                    name: macro_name(name)?,
                    value: value.to_owned(),
                });
            }
            _ if word.starts_with("-U") => {
                let name = macro_name(&value_of("-U")?)?;
                self.macros.push(MacroOption::Undefine(name));
            }
            _ => match word.split_once('=') {
                Some(("-cl-std" | "-std" | "--std", name)) => {
                    self.standard = Standard::parse(name)?;
                }
                _ => return Ok(IGNORED_PREFIXES.iter().any(|known| word.starts_with(known))),
            },
        }
        Ok(true)
    }
}

/// Escapes Windows' paths and character constants. Only a constant after a `=` is escaped, and only
/// if nothing before it in its word is quoted.
fn escape_literals(text: &str) -> String {
    let (mut escaped, mut rest) = (String::new(), text);
    let (mut is_value, mut is_plain, mut quote) = (false, true, None);
    while let Some(next) = rest.chars().next() {
        let starts_word =
            is_plain && (escaped.is_empty() || escaped.ends_with(char::is_whitespace));
        if let Some((option, after)) = starts_word.then(|| windows_paths::option(rest)).flatten() {
            escaped += &option;
            rest = after;
            continue;
        }
        if let Some(constant) = character_constant(rest).filter(|_| is_value && is_plain) {
            escaped.extend(constant.chars().flat_map(|each| ['\\', each]));
            rest = &rest[constant.len()..];
            continue;
        }
        let mut length = next.len_utf8();
        match (next, quote) {
            ('\\', None | Some('"')) => {
                length += rest[1..].chars().next().map_or(0, char::len_utf8);
                is_plain = false;
            }
            ('"' | '\'', None) => (quote, is_plain) = (Some(next), false),
            _ if quote == Some(next) => quote = None,
            ('=', None) => is_value = true,
            (' ' | '\t' | '\n', None) => (is_value, is_plain) = (false, true),
            _ => {}
        }
        escaped += &rest[..length];
        rest = &rest[length..];
    }
    escaped
}

/// The constant, such as `'a'` or `'\x41'`, with which the text starts.
fn character_constant(text: &str) -> Option<&str> {
    let length = match text.as_bytes() {
        [b'\'', b'\\', _, digits @ ..] => {
            3 + digits
                .iter()
                .take_while(|it| it.is_ascii_hexdigit())
                .count()
        }
        [b'\'', only, ..] if *only != b'\'' => 2,
        _ => return None,
    };
    (text.as_bytes().get(length) == Some(&b'\'')).then(|| &text[..=length])
}

/// Refuses what cannot start a `#define`. The preprocessor judges the rest.
fn macro_name(name: &str) -> Result<String, OptionError> {
    if name.starts_with(|first: char| first.is_alphabetic() || first == '_' || first == '$') {
        Ok(name.to_owned())
    } else {
        Err(OptionError::MacroName(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn define(name: &str, value: &str) -> MacroOption {
        MacroOption::Define {
            name: name.into(),
            value: value.into(),
        }
    }

    #[test]
    fn macros_in_every_spelling() {
        let text = r#"-DA -D B=2 -DE= -D "T=unsigned int" -DF(x,y)=x==y -DS=\"s\" -U A"#;
        let expected = [
            define("A", "1"),
            define("B", "2"),
            define("E", ""),
            define("T", "unsigned int"),
            define("F(x,y)", "x==y"),
            define("S", "\"s\""),
            MacroOption::Undefine("A".into()),
        ];
        assert_eq!(Options::parse(text).unwrap().macros, expected);
    }

    #[test]
    fn a_character_constant_keeps_its_quotes() {
        let text =
            r#"-DA='0' -D B=' ' -DC=('\n'+'\x41') -DD='\'' -DE='"' "-DF='f'" -DT='long int' -I'a'"#;
        let words = [
            "-DA='0'",
            "-D",
            "B=' '",
            r"-DC=('\n'+'\x41')",
            r"-DD='\''",
            "-DE='\"'",
            "-DF='f'",
            "-DT=long int",
            "-Ia",
        ];
        assert_eq!(Options::words(text).unwrap(), words);
        for word in words.into_iter().chain(["-DG='!'", "-DH=!", "-DI=a^"]) {
            let quoted = shlex::try_quote(word).unwrap();
            assert_eq!(Options::words(&quoted).unwrap(), [word]);
        }
    }

    #[test]
    fn quoted_include_paths() {
        let options = Options::parse("-I \"a b\"\n-I'c d' -I.").unwrap();
        assert_eq!(options.include_dirs, ["a b", "c d", "."].map(PathBuf::from));
    }

    #[test]
    fn fast_relaxed_math_implies_the_weaker_options() {
        let options = Options::parse("-cl-fast-relaxed-math -cl-std=CL3.0").unwrap();
        assert!(options.mad_enable && options.finite_math_only);
        assert_eq!(options.standard, Standard::Cl3_0);
    }

    #[test]
    fn vendor_options_change_nothing() {
        let options = Options::parse("-cl-nv-maxrregcount=32 -g -O2 -Wall -fno-bin-source");
        assert_eq!(options, Ok(Options::default()));
    }

    #[test]
    fn bad_options_name_their_cause() {
        use OptionError::*;
        let error = |text| Options::parse(text).unwrap_err();
        assert_eq!(error("-cl-fast"), Unknown("-cl-fast".into()));
        assert_eq!(error("-w -D"), MissingValue("-D".into()));
        assert_eq!(error("-D=3"), MacroName("".into()));
        assert_eq!(error("-cl-std=CLC++"), Standard("CLC++".into()));
        assert_eq!(error("-I \"a"), Quoting);
        assert_eq!(
            error("-create-library"),
            LinkerOnly("-create-library".into())
        );
    }

    #[test]
    fn link_options() {
        use OptionError::*;
        let options = Options::parse_link("-create-library -enable-link-options").unwrap();
        assert!(options.create_library && options.enable_link_options);
        let error = |text| Options::parse_link(text).unwrap_err();
        assert_eq!(error("-enable-link-options"), LinkOptionsWithoutLibrary);
        assert_eq!(error("-DX"), CompilerOnly("-DX".into()));
    }
}
