//! Asks a compiler what it predefines.

/// The kernel of [`MacroQuery::source`]. It takes one work-item, and one buffer of zeros.
pub const MACRO_KERNEL: &str = "clstep_macros";

/// The bytes that each macro's expansion gets in the buffer.
const ANSWER_SIZE: usize = 128;

/// The names of the macros to ask about.
pub struct MacroQuery<'a>(pub &'a [String]);

impl MacroQuery<'_> {
    pub fn source(&self) -> String {
        let mut text = String::from("#define QUOTE_(x) #x\n#define EXPAND_(x) QUOTE_(x)\n");
        let mut body = String::new();
        for (at, name) in self.0.iter().enumerate() {
            // The parentheses keep an expansion with commas in one argument.
            text += &format!(
                "#ifdef {name}\nconstant char text{at}_[] = EXPAND_(({name}));\n\
                 #else\nconstant char text{at}_[] = \"\";\n#endif\n"
            );
            body += &format!("    copy_(out_ + {}, text{at}_);\n", at * ANSWER_SIZE);
        }
        text + &format!(
            "__attribute__((noinline)) void copy_(global char *to_, constant char *from_) {{\n    \
             for (int at_ = 0; at_ < {ANSWER_SIZE} && from_[at_]; at_++) to_[at_] = from_[at_];\n}}\n\
             kernel void {MACRO_KERNEL}(global char *out_) {{\n{body}}}\n"
        )
    }

    pub fn buffer_size(&self) -> usize {
        self.0.len() * ANSWER_SIZE
    }

    /// Each macro's expansion, or `None` if it is not defined.
    pub fn answers(&self, buffer: &[u8]) -> Vec<Option<String>> {
        let answer = |bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes);
            let inside = text.trim_end_matches('\0').trim().strip_prefix('(')?;
            // An expansion that was cut short becomes a name, which is never portable.
            Some(inside.strip_suffix(')').unwrap_or("too_long").trim().into())
        };
        buffer.chunks(ANSWER_SIZE).map(answer).collect()
    }
}

/// Whether an expansion means the same to the emulator: it names nothing of the device's compiler,
/// and is no constant that each implementation chooses for its own built-ins.
pub fn is_portable_macro(name: &str, value: &str) -> bool {
    let mut words = value.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
    let has_name = words.any(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    !name.starts_with("CLK_") && (value.starts_with('"') || !has_name)
}
