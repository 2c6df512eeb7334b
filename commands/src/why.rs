//! `clstep why`: runs a launch or a program once, and follows one value back through its record.
//!
//! The following happens here and not in the program, so a program that aborts is explained too.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow, ensure};
use clstep_history::{History, Recorder};
use clstep_host::{Exported, RecordingFlags};
use clstep_ir::encoding::printable;
use clstep_os::Interruption;
use clstep_runtime::{End, Kind, Settings};
use clstep_session::{EmulatorFlags, Origin, Session};
use clstep_why::{Follow, Subject};

use crate::exec::{self, Environment};
use crate::target::Target;
use crate::{FAILURE, interrupt, outputs};

#[derive(clap::Args)]
#[command(override_usage = Target::usage("why [OPTIONS] EXPR"))]
pub struct Args {
    #[command(flatten)]
    question: Question,
    #[command(flatten)]
    recording: Exported<RecordingFlags>,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Question {
    /// Memory, as a kernel names it: out[115], ps[3].heat, image[4,7], or a whole buffer
    #[arg(value_name = "EXPR")]
    expression: String,
    /// Follow this operand where a step names it among the others; repeatable
    #[arg(long, value_name = "[LINE:]NAME")]
    follow: Vec<Follow>,
}

pub fn run(args: Args) -> Result<i32> {
    ensure!(
        args.target.emulator.probes.is_empty(),
        "`why` takes no --probe"
    );
    match args.target.is_program() {
        true => ask_program(args),
        false => ask_launch(args),
    }
}

fn ask_launch(args: Args) -> Result<i32> {
    let mut loaded = args.target.load()?;
    let prepared = loaded.prepare()?;
    let (launch, session) = (&prepared.launch, &loaded.session);
    let folder = clstep_os::private_folder().with_context(crate::no_temporary_folder)?;
    let recorder = Arc::new(Recorder::new(folder.path(), args.recording.max_history));
    let mut history = History::follow(&recorder, threads(&args.target.emulator));
    let settings = Settings {
        is_repeatable: true,
        // A race that nothing looks for must come out the same in a replay.
        is_serial: !session.settings().checks.has(Kind::DataRace),
        ..session.settings_for(loaded.number)
    };
    launch.validate()?;
    recorder.program_built(&loaded.program, &loaded.linked);
    recorder.begin_launch(launch, &settings, loaded.number, true)?;
    let outcome = interrupt::catching(|control| session.run(launch, &settings, control))?;
    recorder.end_launch(launch, Some(&outcome))?;
    let has_findings = session.report(loaded.origin(), &outcome.findings) > 0;
    if let Some(interruption) = Interruption::take() {
        drop(folder);
        outputs::commit()?;
        return Ok(interruption.pass_on());
    }
    ensure!(
        outcome.end == End::Finished,
        "the launch did not end, so it left no value to follow"
    );
    let status = loaded.finish(&prepared, has_findings)?;
    history.catch_up()?;
    let answered = args
        .question
        .answer(vec![history], session, &|_| loaded.debug_target.clone());
    drop(folder);
    conclude(answered, status)
}

fn ask_program(args: Args) -> Result<i32> {
    args.target.launch.refuse_for_program()?;
    let mut environment = Environment::emulating()?;
    let session = exec::prepare_emulator(&args.target.emulator, &mut environment)?;
    environment.extend(&args.recording.variables);
    environment.set(RecordingFlags::VARIABLE, "1");
    let host = args.target.host(environment)?;
    let status = exec::conclude(&host, host.run()?, &args.target.emulator);
    let Some(folder) = host
        .shared
        .folder()
        .filter(|_| host.shared.selected.load(Relaxed) > 0)
    else {
        return Ok(status);
    };
    let histories = History::open(
        folder,
        args.recording.max_history,
        threads(&args.target.emulator),
    )?;
    let answered = args
        .question
        .answer(histories, &session, &|launch| host.debug_target(launch));
    drop(host);
    conclude(answered, status)
}

fn threads(flags: &EmulatorFlags) -> Option<usize> {
    flags.threads.map(|count| count as usize)
}

/// An error here comes after the run, whose files are therefore kept.
fn conclude(answered: Result<bool>, status: i32) -> Result<i32> {
    if let Some(interruption) = Interruption::take() {
        outputs::commit()?;
        return Ok(interruption.pass_on());
    }
    let is_whole = answered.unwrap_or_else(|error| {
        crate::show_error(&error);
        false
    });
    Ok(if is_whole { status } else { FAILURE })
}

impl Question {
    /// Prints and reports the steps, and says whether they go all the way. There is a history for each
    /// process, and `debug_target` gives the words that name a launch to `clstep debug`.
    fn answer(
        &self,
        mut histories: Vec<History>,
        session: &Session,
        debug_target: &dyn Fn(u64) -> String,
    ) -> Result<bool> {
        let mut explanation = interrupt::catching(|control| -> Result<_> {
            let mut latest = None;
            for (index, history) in histories.iter_mut().enumerate() {
                history.on_progress(|_| !control.is_interrupted());
                if let Some(subject) = Subject::find(history, &self.expression)? {
                    let number = history.launch(subject.launch_start()).number;
                    latest = latest
                        .filter(|&(known, _, _)| known > number)
                        .or(Some((number, index, subject)));
                }
            }
            let (_, index, subject) = latest.ok_or_else(|| self.unknown(&mut histories))?;
            let explanation = clstep_why::explain(&mut histories[index], &subject, &self.follow)?;
            if histories[index].is_truncated() && explanation.gaps.is_empty() {
                eprintln!(
                    "note: the record has reached --max-history, but has all that this answer needs"
                );
            }
            if histories[index].was_short_of_memory() {
                eprintln!(
                    "note: replays have reached the memory that --max-history allows, and so took longer"
                );
            }
            Ok(explanation)
        })?;

        for step in &mut explanation.steps {
            let copy = step
                .source
                .as_ref()
                .and_then(|(program, span)| session.copy_of(program.module(), *span));
            if let Some((file, line)) = copy {
                (step.file, step.line) = (Some(file), Some(line));
            }
        }
        let mut text = explanation.to_string();
        if let Some((launch, item, file, line)) = explanation.last_statement() {
            let target = debug_target(launch);
            let origin = Origin {
                launch,
                kernel: "",
                debug_target: Some(&target),
            };
            text.extend(
                origin
                    .debug_command(item, file, line)
                    .map(|it| format!("debug: {it}\n")),
            );
        }
        for step in &explanation.steps {
            let origin = Origin {
                launch: 0,
                kernel: "",
                debug_target: None,
            };
            session.record("step", origin, step.to_json());
        }
        io::stdout().write_all(printable(&text).as_bytes())?;
        explanation
            .gaps
            .iter()
            .for_each(|gap| eprintln!("error: {gap}"));
        session.finish()?;
        Ok(explanation.gaps.is_empty())
    }

    fn unknown(&self, histories: &mut [History]) -> anyhow::Error {
        let is_lost = histories.iter().all(|it| it.launches().next().is_none())
            || histories.iter().any(History::is_truncated);
        let mut names = BTreeSet::new();
        for history in histories {
            let selected = history.launches().filter(|it| it.1.is_selected);
            let starts: std::collections::BTreeMap<_, _> = selected
                .map(|(start, it)| (it.kernel_id(), start))
                .collect();
            for ((_, kernel), start) in starts {
                let Ok((program, _)) = history.program(start) else {
                    continue;
                };
                let params = program.module().kernels[kernel].params.iter().enumerate();
                let buffers = params.filter(|it| history.launch(start).argument(it.0).is_some());
                names.extend(buffers.map(|it| it.1.name.clone()));
            }
        }
        let mut message = format!(
            "no selected launch has a buffer that `{}` names",
            self.expression
        );
        if !names.is_empty() {
            message += &format!("; they have {}", Vec::from_iter(names).join(", "));
        }
        if is_lost {
            message += ". The record has reached --max-history, and has lost launches";
        }
        anyhow!(message)
    }
}
