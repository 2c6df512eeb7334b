//! `monitor` commands: the `cl` commands, and the requests of the debuggers' scripts.
//!
//! The scripts put `@THREAD,ADDRESS` first, to name the selected frame. A reply that starts with
//! `error: ` is a failure. lldb's script sends the whole line as `hex DIGITS`.

use clstep_stepping::{Frame, Reply};

use super::Machine;

impl Machine {
    pub fn monitor(&mut self, line: &str) -> String {
        let digits = line.strip_prefix("hex ");
        let decoded = digits.and_then(|digits| hex::decode(digits).ok());
        let line = decoded
            .as_deref()
            .map_or(line.into(), String::from_utf8_lossy);
        self.try_monitor(line.trim())
            .unwrap_or_else(|problem| format!("error: {problem}\n"))
    }

    fn try_monitor(&mut self, line: &str) -> Result<String, String> {
        let (frame, line) = self.split_frame(line).ok_or("there is no such frame")?;
        Ok(match first_word(line) {
            ("messages", _) => self.session.take_messages(),
            ("conditions", list) => {
                let list = serde_json::from_str(list).map_err(|error| error.to_string())?;
                self.breakpoints.set_conditions(list);
                String::new()
            }
            ("holds", condition) => format!("{}\n", self.session.holds(frame, condition)?),
            ("pointer", words) => {
                let (address, size) = first_word(words);
                let numbers = address.parse().ok().zip(size.parse().ok());
                let pointer =
                    numbers.and_then(|(address, size)| self.session.pointer(address, size));
                let text = pointer.map_or(String::new(), |pointer| pointer.text);
                format!("{}\n", clstep_ir::encoding::printable(&text))
            }
            ("show-in-colour", arguments) => self.session.draw(frame, arguments, true)?,
            _ => match self.session.command(frame, line)? {
                Reply::Text(text) => clstep_ir::encoding::printable(&text).into(),
                Reply::Resume(action) => {
                    self.planned = Some(action);
                    "Continue to go there.\n".into()
                }
            },
        })
    }

    /// The frame that a line names, by default the selected thread's innermost, and the rest of it.
    fn split_frame<'a>(&self, line: &'a str) -> Option<(Frame, &'a str)> {
        let frame = |item, address| {
            let point = self.symbols().and_then(|symbols| symbols.point(address));
            Frame { item, point }
        };
        let Some(line) = line.strip_prefix('@') else {
            let item = self.selected.min(self.thread_count() - 1);
            return Some((frame(item, self.frames(item)[0]), line));
        };
        let (name, line) = first_word(line);
        let (thread, address) = name.split_once(',')?;
        let item = thread.parse::<u32>().ok()?.checked_sub(1)?;
        let address = address.parse().ok()?;
        (item < self.thread_count()).then(|| (frame(item, address), line))
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}
