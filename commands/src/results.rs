//! What is done with a launch's buffers once it has run: `--print`, `--save`, `--view` and `--expect`.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clstep_buffers::{Array, Drawing, Subject};
use clstep_launch::flags::Tolerance;
use clstep_launch::{Contents, Difference, Dump, Memory, Signature, Snapshot, mismatches};
use clstep_runtime::{Kind, Launch};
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

/// The flags once they are checked, with parameters by their index.
pub struct Results {
    dumps: Vec<Dump>,
    printed: Vec<usize>,
    saved: Vec<(usize, PathBuf)>,
    viewed: Vec<(usize, View)>,
    expected: Vec<(usize, Vec<u8>)>,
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
        expected: Vec<(usize, Vec<u8>)>,
        dumps: Vec<Dump>,
    ) -> Result<Results> {
        let buffer = |flag: &str, name: &str| {
            let index = signature.position(name).context(flag.to_owned())?;
            let is_buffer = snapshot.args[index].window().is_some();
            ensure!(
                is_buffer,
                "{flag}: '{name}' is not a buffer or an image\n  {signature}"
            );
            Ok(index)
        };
        let saved = self.buffers.save.iter().map(|(name, file)| {
            let (index, path) = (buffer("--save", name)?, PathBuf::from(file));
            clstep_launch::check_saving(&path, &snapshot.args[index], &snapshot.range)
                .context("--save")?;
            crate::outputs::claim("--save", &path)?;
            Ok((index, path))
        });
        let viewed = self.buffers.view.iter().map(|view| {
            let index = buffer("--view", &view.subject.name)?;
            clstep_launch::check_file_name(&view.file).context("--view")?;
            crate::outputs::claim("--view", &view.file)?;
            Ok((index, view.clone()))
        });
        Ok(Results {
            dumps,
            viewed: viewed.collect::<Result<_>>()?,
            printed: self
                .buffers
                .print
                .iter()
                .map(|name| buffer("--print", name))
                .collect::<Result<_>>()?,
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
    pub fn drawings<'a>(&self, launch: &'a Launch) -> Result<Vec<Drawing<'a>>> {
        let drawings = self.viewed.iter().map(|(index, view)| {
            let array = Array::of_argument(launch, *index).expect("it is a buffer or an image");
            Drawing::new(array, &view.subject).map_err(|problem| anyhow!("--view: {problem}"))
        });
        drawings.collect()
    }

    /// Writes the pictures of a launch that has ended.
    pub fn draw(&self, loaded: &Loaded, launch: &Launch) -> Result<()> {
        let is_tracked = loaded.session.settings().checks.has(Kind::Uninitialized);
        self.write_pictures(launch, loaded.number, is_tracked)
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
        self.write_pictures(&prepared.launch, loaded.number, false)
    }

    fn write_pictures(&self, launch: &Launch, number: u64, is_tracked: bool) -> Result<()> {
        for (drawing, (_, view)) in self.drawings(launch)?.into_iter().zip(&self.viewed) {
            let picture = drawing.after(launch, number, is_tracked).png();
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
        let with_contents = |index: usize, act: &mut dyn FnMut(&Contents) -> Result<()>| {
            let arg = &snapshot.args[index];
            let (used, _) = arg.window().context("only a buffer can be dumped")?;
            let mut memories = vec![Vec::new(); snapshot.memories.len()];
            memories[used] = memory(used);
            act(&signature
                .contents(index, arg, &memories)
                .expect("it has a window"))
        };

        for (index, path) in &self.saved {
            with_contents(*index, &mut |contents| {
                clstep_launch::save(path, contents, &snapshot.range)
            })?;
        }
        let mut stdout = BufWriter::new(io::stdout());
        let printed = |result: io::Result<()>| match result {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write to stdout"),
        };
        for dump in &self.dumps {
            with_contents(dump.index, &mut |c| {
                printed(dump.write(&mut stdout, &c.name, &c.bytes))
            })?;
        }
        for &index in &self.printed {
            with_contents(index, &mut |contents| {
                printed(contents.print(&mut stdout, signature.types, io::stdout().is_terminal()))
            })?;
        }
        printed(stdout.flush())?;

        let mut is_as_expected = true;
        for (index, expected) in &self.expected {
            with_contents(*index, &mut |contents| {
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
