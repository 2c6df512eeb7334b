//! `cl why`: follows a value back from where the debugger has stopped.

use clstep_compiler::Mode;
use clstep_ir::{Scalar, Space, Type, address};
use clstep_why::{Explanation, Follow, Progress, Subject};

use super::{Frame, Session};
use crate::WorkItem;
use crate::expression::MAX_VALUE_BYTES;
use crate::timeline::Watchpoint;

impl Session {
    /// The steps name the files that a debugger lists.
    pub fn why(
        &mut self,
        frame: Frame,
        text: &str,
        follow: &[Follow],
    ) -> Result<Explanation, String> {
        let program = self.program().ok_or("no kernel is running")?;
        let expression = program.compile(text, frame.kernel_point()?, Mode::Address)?;
        let scalar = match *expression.resolved_type() {
            Type::Scalar(scalar) => Some(scalar),
            Type::Pointer { .. } => {
                return Err(format!(
                    "`{text}` is a pointer: name an element, as in `{text}[0]`"
                ));
            }
            _ => None,
        };
        let place = expression.place(&self.subject(frame.item));
        let place = place.map_err(|problem| format!("`{text}`: {problem}"))?;
        self.explain(text, place, scalar, follow)
    }

    /// The same for an element of a buffer or a pixel, which the user calls `name`.
    pub fn why_at(
        &mut self,
        name: &str,
        address: u64,
        size: u64,
        follow: &[Follow],
    ) -> Result<Explanation, String> {
        self.group().ok_or("no kernel is running")?;
        self.explain(name, (address, size), None, follow)
    }

    fn explain(
        &mut self,
        name: &str,
        (address, size): (u64, u64),
        scalar: Option<Scalar>,
        follow: &[Follow],
    ) -> Result<Explanation, String> {
        let mut bytes = vec![0; (size as usize).min(MAX_VALUE_BYTES)];
        if self.read(address, &mut bytes) < bytes.len() {
            return Err(format!("`{name}` is out of bounds"));
        }
        let timeline = self.timeline();
        let (address, program) = (
            timeline.launch().by_number(address),
            timeline.program().instrumented.clone(),
        );
        let (history, start) = self.history()?;
        let subject = Subject::at_stop(history, start, program, name, (address, &bytes), scalar);
        let mut subject = subject.map_err(|error| error.to_string())?;
        if let Some(writer) = self.last_writer(subject.bytes())? {
            subject.written_by(writer);
        }
        let explanation = clstep_why::explain(self.history()?.0, &subject, follow);
        let mut explanation = explanation.map_err(|error| error.to_string())?;
        for step in &mut explanation.steps {
            let Some((program, span)) = &step.source else {
                continue;
            };
            let program = self
                .programs
                .of(program)
                .map_err(|error| error.to_string())?;
            let (file, line) = program.locate(*span);
            (step.file, step.line) = (Some(file.display().to_string()), Some(line));
        }
        Ok(explanation)
    }

    /// The work-item of this launch that has last written some bytes, or whose private memory they are.
    fn last_writer(&mut self, bytes: std::ops::Range<u64>) -> Result<Option<Progress>, String> {
        let (allocation, offset) = address::split(bytes.start);
        let (timeline, now) = (self.timeline(), self.timeline().now().group);
        let variables = &timeline.program().module().variables;
        let (ordinal, local) = match allocation {
            address::Allocation::Variable(id) if variables[id].space == Space::Private => {
                (now, (offset >> address::PRIVATE_ITEM_SHIFT) as u32)
            }
            _ => {
                let watchpoint = Watchpoint {
                    address: bytes.start,
                    size: bytes.end - bytes.start,
                    reads: false,
                    writes: true,
                };
                let Some(store) = self.store_in_launch(watchpoint)? else {
                    return Ok(None);
                };
                let found = self.timeline().launch().range.locate(store.work_item.0);
                let (group, local) = found.expect("the launch has it");
                (self.timeline().ordinal_of(group), local)
            }
        };
        let ticks = match ordinal == now {
            true => self.timeline().ticks_of(local),
            false => u64::MAX,
        };
        Ok(Some(Progress {
            ordinal,
            local,
            ticks,
        }))
    }

    /// For `cl why EXPR [--follow NAME]...`.
    pub(super) fn describe_why(&mut self, frame: Frame, arguments: &str) -> Result<String, String> {
        let mut parts = arguments.split(" --follow");
        let text = parts.next().unwrap_or_default().trim();
        let follow = parts.map(|it| {
            it.trim_start_matches('=')
                .parse()
                .map_err(|it| format!("--follow: {it}"))
        });
        let explanation = self.why(frame, text, &follow.collect::<Result<Vec<_>, _>>()?)?;
        let mut text = explanation.to_string();
        text.extend(
            explanation
                .gaps
                .iter()
                .map(|gap| format!("Incomplete: {gap}.\n")),
        );
        if let Some((launch, item, file, line)) = explanation.last_statement() {
            let file = std::path::Path::new(file)
                .file_name()
                .unwrap_or_default()
                .display();
            text += &format!(
                "`cl launch {launch} {} {file}:{line}` goes there.\n",
                WorkItem(item)
            );
        }
        Ok(text)
    }
}
