//! `--print`, `--save` and `--view` for a host program: the command's part, before and after it runs.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use clstep_emulator::results::{Form, Request};
use clstep_host::SharedState;
use clstep_os::Draft;

use super::Environment;
use crate::outputs::{self, cannot_write};
use crate::results::BufferArgs;

pub struct ProgramResults(Vec<(Request, Option<Files>)>);

/// The files of one flag. Until the program ends, they lie in the hidden folder of a draft.
struct Files {
    name: PathBuf,
    draft: Draft,
}

impl ProgramResults {
    /// Checks the flags, and hands them to the program.
    pub fn plan(args: &BufferArgs, environment: &mut Environment) -> Result<ProgramResults> {
        let request = |name: &String, form| Request {
            name: name.clone(),
            form,
        };
        let mut all = Vec::from_iter(
            args.print
                .iter()
                .map(|name| (request(name, Form::Print), None)),
        );
        for (name, file) in &args.save {
            clstep_launch::check_file_name(file.as_ref()).context("--save")?;
            let files = Files::start("--save", file.as_ref())?;
            all.push((request(name, Form::Save(files.hidden(0))), Some(files)));
        }
        for view in &args.view {
            let files = Files::start("--view", &view.file)?;
            all.push((
                request(&view.text, Form::View(files.hidden(0))),
                Some(files),
            ));
        }
        let requests = Vec::from_iter(all.iter().map(|(request, _)| request));
        // Those of a clstep that runs this one are not for our program.
        if !requests.is_empty() || std::env::var_os(Request::VARIABLE).is_some() {
            let text = serde_json::to_string(&requests).context("a folder's name is not UTF-8")?;
            environment.set(Request::VARIABLE, text);
        }
        Ok(ProgramResults(all))
    }

    /// Names the files, and counts each request that was not met as a failure.
    pub fn finish(self, shared: &SharedState) {
        for (position, (request, files)) in self.0.into_iter().enumerate() {
            let result = match request.failure(position, shared) {
                // That has a message of its own.
                Some(_) if !shared.is_reached.load(Relaxed) => Ok(()),
                Some(reason) => Err(anyhow::anyhow!(reason)),
                None => files.map_or(Ok(()), |files| files.publish(&request)),
            };
            if let Err(error) = result.context(format!("{} {}", request.flag(), request.name)) {
                crate::show_error(&error);
                shared.failures.fetch_add(1, Relaxed);
            }
        }
    }
}

impl Files {
    fn start(flag: &'static str, name: &Path) -> Result<Files> {
        outputs::claim(flag, name)?;
        let draft = Draft::new(name).with_context(|| cannot_write(name))?;
        let draft =
            draft.with_context(|| format!("{flag}: '{}' is no regular file", name.display()))?;
        // Its folder is all that is needed, and its own name could be a launch's number.
        fs::remove_file(draft.path())?;
        Ok(Files {
            name: name.into(),
            draft,
        })
    }

    fn hidden(&self, launch: u64) -> PathBuf {
        let extension = self.name.extension().unwrap_or_default();
        (self.draft.path().with_file_name(launch.to_string())).with_extension(extension)
    }

    fn numbered(&self, launch: u64) -> PathBuf {
        let mut name = self.name.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{launch:04}."));
        name.push(self.name.extension().unwrap_or_default());
        self.name.with_file_name(name)
    }

    /// The name that the user gave gets the last launch's file, so that it is never an older run's.
    fn publish(self, request: &Request) -> Result<()> {
        let entries = fs::read_dir(self.draft.path().with_file_name(""))?;
        let number = |entry: io::Result<fs::DirEntry>| {
            entry.ok()?.path().file_stem()?.to_str()?.parse().ok()
        };
        let mut launches: Vec<u64> = entries.filter_map(number).collect();
        launches.sort_unstable();
        let Some(&last) = launches.last() else {
            return Ok(());
        };
        self.copy(last, &self.name)?;
        if let [first, _, ..] = launches[..] {
            for &launch in &launches {
                outputs::check_unclaimed(request.flag(), &self.numbered(launch))?;
            }
            for &launch in &launches {
                self.copy(launch, &self.numbered(launch))?;
                fs::remove_file(self.hidden(launch))?;
            }
            let [first, last] = [first, last].map(|launch| self.numbered(launch));
            eprintln!(
                "note: {} {}: {} launches have a file each, '{}' to '{}'; '{}' is a copy of the last",
                request.flag(),
                request.name,
                launches.len(),
                first.display(),
                last.display(),
                self.name.display()
            );
        }
        Ok(())
    }

    fn copy(&self, launch: u64, to: &Path) -> Result<()> {
        let write = |draft: &Path| {
            io::copy(
                &mut File::open(self.hidden(launch))?,
                &mut File::create(draft)?,
            )
            .map(drop)
        };
        clstep_os::replace_file(to, write).with_context(|| cannot_write(to))
    }
}
