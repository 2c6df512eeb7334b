//! Passing a process's stdout or stderr on to the debug console.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

/// A pipe whose text a thread hands on.
pub struct Output {
    /// A marker that is written here comes out after all that the process has written so far.
    writer: PipeWriter,
    marker: Marker,
    marker_seen: Receiver<()>,
}

/// Random, but for a first byte that no UTF-8 has, so that text is never held back for it.
type Marker = [u8; 16];

impl Output {
    /// Returns the end that the process is to write to as well.
    pub fn open(show: impl FnMut(&str) + Send + 'static) -> io::Result<(Output, Stdio)> {
        let (reader, writer) = io::pipe()?;
        let mut marker: Marker = std::array::from_fn(|_| fastrand::u8(..0xff));
        marker[0] = 0xff;
        let (seen, marker_seen) = channel();
        thread::Builder::new().spawn(move || pass_on(reader, marker, &seen, show))?;
        let theirs = writer.try_clone()?.into();
        let output = Output {
            writer,
            marker,
            marker_seen,
        };
        Ok((output, theirs))
    }

    /// Waits until all that has been written so far has been shown.
    pub fn drain(&mut self) {
        if self.writer.write_all(&self.marker).is_ok() {
            let _ = self.marker_seen.recv();
        }
    }
}

fn pass_on(mut pipe: PipeReader, marker: Marker, seen: &Sender<()>, mut show: impl FnMut(&str)) {
    let (mut chunk, mut held) = (vec![0; 1 << 16], Vec::new());
    let mut show = |bytes: &[u8]| {
        if !bytes.is_empty() {
            show(&String::from_utf8_lossy(bytes));
        }
    };
    while let Ok(count @ 1..) = pipe.read(&mut chunk) {
        held.extend(&chunk[..count]);
        while let Some(start) = memchr::memmem::find(&held, &marker) {
            show(&held[..start]);
            held.drain(..start + marker.len());
            let _ = seen.send(());
        }
        let whole = whole_part(&held, &marker);
        show(&held[..whole]);
        held.drain(..whole);
    }
}

/// How many bytes come before a character or a marker that the next read may complete.
fn whole_part(bytes: &[u8], marker: &Marker) -> usize {
    let is_incomplete = |rest: &[u8]| {
        let is_cut = |error: std::str::Utf8Error| error.error_len().is_none();
        marker.starts_with(rest) || str::from_utf8(rest).is_err_and(is_cut)
    };
    let mut starts = bytes.len().saturating_sub(marker.len())..bytes.len();
    let start = starts.find(|&start| !bytes[start].is_ascii() && is_incomplete(&bytes[start..]));
    start.unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_or_a_marker_that_is_cut_waits_for_its_rest() {
        let marker = *b"\xff123456789abcdef";
        assert_eq!(whole_part("größe".as_bytes(), &marker), 7);
        assert_eq!(whole_part(b"gr\xc3", &marker), 2);
        assert_eq!(whole_part(b"gr\xff123", &marker), 2);
        assert_eq!(whole_part(b"gr\xff\xfe", &marker), 4);
    }

    #[test]
    fn draining_shows_all_that_was_written_and_no_marker() {
        let (sender, shown) = channel();
        let show = move |text: &str| sender.send(text.to_string()).unwrap();
        let (mut output, _) = Output::open(show).unwrap();
        for count in [0, 1, 65_535, 100_001] {
            let text = "€".repeat(count);
            output.writer.write_all(text.as_bytes()).unwrap();
            output.drain();
            assert!(shown.try_iter().collect::<String>() == text, "{count}");
        }
    }
}
