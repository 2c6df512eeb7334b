//! What is done with a launch's buffers once it has run: `--print`, `--save` and `--expect`.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clstep_ir::Types;
use clstep_launch::flags::Tolerance;
use clstep_launch::{Contents, Difference, Dump, Signature, Snapshot, mismatches};
use serde_json::json;

use crate::launch_args::parse_named;
use crate::loaded::Loaded;

/// A terminal gets this many numbers from each end of a long buffer.
const SHOWN_AT_EACH_END: usize = 32;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Results")]
pub struct ResultArgs {
    /// Print a buffer after the launch
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    print: Vec<String>,

    /// Write a buffer or an image as .npy, .bin, .txt, .csv or .png
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_named)]
    save: Vec<(String, String)>,

    /// Check that a buffer ends with this value, within the tolerance
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_named)]
    pub expect: Vec<(String, String)>,
}

/// The flags once they are checked, with parameters by their index.
pub struct Results {
    dumps: Vec<Dump>,
    printed: Vec<usize>,
    saved: Vec<(usize, PathBuf)>,
    expected: Vec<(usize, Vec<u8>)>,
    pub tolerance: Tolerance,
}

impl ResultArgs {
    pub fn is_empty(&self) -> bool {
        self.print.is_empty() && self.save.is_empty() && self.expect.is_empty()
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
        let saved = self.save.iter().map(|(name, file)| {
            let (index, path) = (buffer("--save", name)?, PathBuf::from(file));
            clstep_launch::check_saving(&path, &snapshot.args[index], &snapshot.range)
                .context("--save")?;
            crate::outputs::claim("--save", &path)?;
            Ok((index, path))
        });
        Ok(Results {
            dumps,
            printed: self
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
        self.dumps.is_empty() && self.printed.is_empty() && saved.is_empty() && expected.is_empty()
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
                printed(print(&mut stdout, signature.types, contents))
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

fn print(out: &mut impl Write, types: &Types, contents: &Contents) -> io::Result<()> {
    let (count, kept) = (
        contents.count(),
        SHOWN_AT_EACH_END.div_ceil(contents.layout.slots.len()),
    );
    let is_shortened = io::stdout().is_terminal() && count > 4 * kept;
    let skipped = if is_shortened {
        kept..count - kept
    } else {
        count..count
    };
    write!(out, "{} = [", contents.name)?;
    for index in (0..skipped.start).chain(skipped.end..count) {
        if index == skipped.end {
            write!(out, ", ... {} more ...", skipped.len())?;
        }
        let separator = if index == 0 { "" } else { ", " };
        write!(out, "{separator}{}", contents.element_text(types, index))?;
    }
    writeln!(out, "]")
}
