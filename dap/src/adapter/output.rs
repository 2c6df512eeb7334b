//! Passing a process's stdout or stderr on to the debug console.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

/// How long the start of a line waits for its end, so that no other stream comes between them.
const REST_OF_LINE: Duration = Duration::from_millis(50);

/// A pipe whose text is handed on as it comes.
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
        let (sender, chunks) = sync_channel(1);
        thread::Builder::new().spawn(move || read(reader, &sender))?;
        thread::Builder::new().spawn(move || pass_on(&chunks, marker, &seen, show))?;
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

fn read(mut pipe: PipeReader, chunks: &SyncSender<Vec<u8>>) {
    let mut chunk = vec![0; 1 << 16];
    while let Ok(count @ 1..) = pipe.read(&mut chunk)
        && chunks.send(chunk[..count].into()).is_ok()
    {}
}

fn pass_on(
    chunks: &Receiver<Vec<u8>>,
    marker: Marker,
    seen: &Sender<()>,
    mut show: impl FnMut(&str),
) {
    let mut show = |bytes: &[u8]| {
        if !bytes.is_empty() {
            show(&String::from_utf8_lossy(bytes));
        }
    };
    while let Ok(mut held) = chunks.recv() {
        let mut since = Instant::now();
        loop {
            while let Some(start) = memchr::memmem::find(&held, &marker) {
                show(&held[..start]);
                held.drain(..start + marker.len());
                let _ = seen.send(());
            }
            let whole = whole_part(&held, &marker);
            let lines = memchr::memrchr(b'\n', &held[..whole]).map_or(0, |last| last + 1);
            let is_due = since.elapsed() >= REST_OF_LINE;
            let shown = if is_due { whole } else { lines };
            show(&held[..shown]);
            held.drain(..shown);
            if held.is_empty() {
                break;
            } else if shown > 0 {
                since = Instant::now();
            }
            match chunks.recv_timeout(REST_OF_LINE) {
                Ok(more) => held.extend(more),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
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
    fn a_line_without_an_end_is_shown_too() {
        let (sender, shown) = channel();
        let show = move |text: &str| sender.send(text.to_string()).unwrap();
        let (mut output, _) = Output::open(show).unwrap();
        output.writer.write_all(b"one\ntwo").unwrap();
        assert_eq!(shown.iter().take(2).collect::<String>(), "one\ntwo");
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
