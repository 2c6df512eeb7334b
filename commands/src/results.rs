//! What is done with a launch's buffers once it has run: `--print`, `--save`, `--view` and `--expect`.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clstep_buffers::{Array, Drawing, Subject};
use clstep_launch::flags::Tolerance;
use clstep_launch::{Contents, Difference, Dump, Memory, Part, Signature, Snapshot, mismatches};
use clstep_runtime::Kind;
use clstep_session::Prepared;
use serde_json::json;

use crate::launch_args::parse_named;
use crate::loaded::Loaded;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Results")]
pub struct BufferArgs {
    /// Print a buffer after the launch
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub print: Vec<String>,

    /// Write a buffer or an image as .npy, .bin, .txt, .csv or .png
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_named)]
    pub save: Vec<(String, String)>,

    /// Draw a buffer or an image, with a scale, and with NaNs and unwritten bytes marked. NAME may be
    /// followed by .MEMBER, :WIDTH, :TYPE and :LOW..HIGH
    #[arg(long, value_name = "NAME=FILE.png")]
    pub view: Vec<View>,
}

#[derive(Clone, Debug)]
pub struct View {
    /// The subject as it was given.
    pub text: String,
    subject: Subject,
    pub file: PathBuf,
}

impl View {
    /// In a shader, the first members may belong to a block and not to its elements.
    fn resolve(&self, signature: Signature, snapshot: &Snapshot) -> Result<(Part, View)> {
        let (mut view, Subject { name, member, .. }) = (self.clone(), &self.subject);
        let ends = member.rmatch_indices('.').map(|(at, _)| at);
        for end in [member.len()].into_iter().chain(ends) {
            if let Ok(part) = signature.part(&format!("{name}{}", &member[..end]), snapshot) {
                view.subject.member = member[end..].into();
                return Ok((part, view));
            }
        }
        Ok((signature.part(name, snapshot)?, view))
    }
}

impl std::str::FromStr for View {
    type Err = String;

    fn from_str(text: &str) -> Result<View, String> {
        let (text, file) = parse_named(text)?;
        let (subject, file) = (text.parse()?, PathBuf::from(file));
        match file
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("png"))
        {
            true => Ok(View {
                text,
                subject,
                file,
            }),
            false => Err("the file's name must end in .png".into()),
        }
    }
}

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Results")]
pub struct ResultArgs {
    #[command(flatten)]
    pub buffers: BufferArgs,

    /// Check that a buffer ends with this value, within the tolerance
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_named)]
    pub expect: Vec<(String, String)>,
}

/// The flags once they are checked.
pub struct Results {
    dumps: Vec<Dump>,
    printed: Vec<Part>,
    saved: Vec<(Part, PathBuf)>,
    viewed: Vec<(Part, View)>,
    expected: Vec<(Part, Vec<u8>)>,
    pub tolerance: Tolerance,
}

impl ResultArgs {
    pub fn is_empty(&self) -> bool {
        let BufferArgs { print, save, view } = &self.buffers;
        print.is_empty() && save.is_empty() && view.is_empty() && self.expect.is_empty()
    }

    /// Checks the flags before the launch, which may take long.
    pub fn plan(
        &self,
        signature: Signature,
        snapshot: &Snapshot,
        expected: Vec<(Part, Vec<u8>)>,
        dumps: Vec<Dump>,
    ) -> Result<Results> {
        let saved = self.buffers.save.iter().map(|(name, file)| {
            let part = signature.part(name, snapshot).context("--save")?;
            let path = PathBuf::from(file);
            clstep_launch::check_saving(&path, part.image.is_some(), &snapshot.range)
                .context("--save")?;
            crate::outputs::claim("--save", &path)?;
            Ok((part, path))
        });
        let viewed = self.buffers.view.iter().map(|view| {
            let viewed = view.resolve(signature, snapshot).context("--view")?;
            clstep_launch::check_file_name(&view.file).context("--view")?;
            crate::outputs::claim("--view", &view.file)?;
            Ok(viewed)
        });
        let mut printed = Vec::new();
        for name in &self.buffers.print {
            printed.extend(signature.parts(name, snapshot).context("--print")?);
        }
        Ok(Results {
            dumps,
            viewed: viewed.collect::<Result<_>>()?,
            printed,
            saved: saved.collect::<Result<_>>()?,
            expected,
            tolerance: Tolerance::default(),
        })
    }
}

impl Results {
    pub fn is_empty(&self) -> bool {
        let (saved, expected) = (&self.saved, &self.expected);
        self.dumps.is_empty()
            && self.printed.is_empty()
            && saved.is_empty()
            && expected.is_empty()
            && self.viewed.is_empty()
    }

    /// One for each `--view`. It reads no memory, so it also checks them before the launch.
    pub fn drawings<'a>(&self, prepared: &'a Prepared) -> Result<Vec<Drawing<'a>>> {
        let launch = &prepared.launch;
        let drawings = self.viewed.iter().map(|(part, view)| {
            let array = match part.parameter {
                Some(index) if part.element_type().is_none() || !launch.kernel().is_shader() => {
                    Array::of_argument(launch, index)
                }
                _ => Array::of_part(
                    launch,
                    part,
                    prepared.view(part.memory, part.window.clone()),
                ),
            };
            let array = array.with_context(|| format!("--view: '{}' has no type", part.name))?;
            Drawing::new(array, &view.subject).map_err(|problem| anyhow!("--view: {problem}"))
        });
        drawings.collect()
    }

    /// Writes the pictures of a launch that has ended.
    pub fn draw(&self, loaded: &Loaded, prepared: &Prepared) -> Result<()> {
        let is_tracked = loaded.session.settings().checks.has(Kind::Uninitialized);
        self.write_pictures(prepared, loaded.number, is_tracked)
    }

    /// The same for a launch of which only the memories are left.
    pub fn draw_memories(&self, loaded: &Loaded, memories: &[Vec<u8>]) -> Result<()> {
        if self.viewed.is_empty() {
            return Ok(());
        }
        let memory = |bytes: &Vec<u8>| Memory {
            bytes: bytes.clone(),
            unwritten: Vec::new(),
        };
        let mut snapshot = loaded.snapshot.clone();
        snapshot.memories = memories.iter().map(memory).collect();
        let max_group_size = loaded.session.profile().max_work_group_size;
        let prepared = Prepared::draining(&mut snapshot, &loaded.program, max_group_size)?;
        self.write_pictures(&prepared, loaded.number, false)
    }

    fn write_pictures(&self, prepared: &Prepared, number: u64, is_tracked: bool) -> Result<()> {
        for (drawing, (_, view)) in self.drawings(prepared)?.into_iter().zip(&self.viewed) {
            let picture = drawing.after(&prepared.launch, number, is_tracked).png();
            clstep_os::replace_file(&view.file, |draft| std::fs::write(draft, picture))
                .with_context(|| crate::outputs::cannot_write(&view.file))?;
        }
        Ok(())
    }

    /// `memory` gives one of the launch's memories. False if an expectation fails.
    pub fn deliver(&self, loaded: &Loaded, memory: impl Fn(usize) -> Vec<u8>) -> Result<bool> {
        let Loaded {
            snapshot, program, ..
        } = loaded;
        let signature = Signature::find(program.module(), Some(&snapshot.kernel))?;
        let with_contents = |part: &Part, act: &mut dyn FnMut(&Contents) -> Result<()>| {
            act(&part.contents(signature.types, &memory(part.memory)))
        };

        for (part, path) in &self.saved {
            with_contents(part, &mut |contents| {
                clstep_launch::save(path, contents, &snapshot.range)
            })?;
        }
        let mut stdout = BufWriter::new(io::stdout());
        let printed = |result: io::Result<()>| match result {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write to stdout"),
        };
        for dump in &self.dumps {
            let part = signature.whole_part(dump.index, &snapshot.args[dump.index]);
            with_contents(&part.context("only a buffer can be dumped")?, &mut |c| {
                printed(dump.write(&mut stdout, &c.name, &c.bytes))
            })?;
        }
        for part in &self.printed {
            with_contents(part, &mut |contents| {
                printed(contents.print(&mut stdout, signature.types, io::stdout().is_terminal()))
            })?;
        }
        printed(stdout.flush())?;

        let mut is_as_expected = true;
        for (part, expected) in &self.expected {
            with_contents(part, &mut |contents| {
                is_as_expected &= self.check(loaded, contents, expected);
                Ok(())
            })?;
        }
        Ok(is_as_expected)
    }

    fn check(&self, loaded: &Loaded, contents: &Contents, expected: &[u8]) -> bool {
        let wrong = mismatches(&contents.layout, &contents.bytes, expected);
        let difference: Difference = wrong
            .filter(|found| !self.tolerance.accepts(found))
            .collect();
        let Some(first) = difference.first.first() else {
            return true;
        };
        let (name, wrong, all) = (&contents.name, difference.elements, contents.count());
        let mut text = format!("error: '{name}' is not as expected in {wrong} of {all} elements\n");
        for mismatch in &difference.first {
            text += &format!("  {}\n", mismatch.describe(contents, ["got", "expected"]));
        }
        loaded.session.write_message(&text);
        let [emulator, expected] = first.to_json();
        let first = json!({ "index": first.index, "emulator": emulator, "expected": expected });
        let fields = json!({ "name": name, "mismatches": wrong, "first": first });
        loaded
            .session
            .record("expectation", loaded.origin(), fields);
        false
    }
}
