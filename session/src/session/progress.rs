//! The bar that a long launch shows on a terminal.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use clstep_runtime::{Control, Launch};
use parking_lot::Mutex;

const DELAY: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(200);
/// Smaller launches are not worth the start of a thread.
const MIN_ITEMS: u64 = 256;
const WIDTH: u64 = 30;

pub(super) struct Progress {
    is_enabled: bool,
    is_drawn: Mutex<bool>,
}

impl Progress {
    pub fn new() -> Progress {
        Progress {
            is_enabled: clstep_os::takes_escape_codes(&io::stderr()),
            is_drawn: Mutex::new(false),
        }
    }

    /// Shows the bar while `run` runs the launch.
    pub fn during<T>(&self, launch: &Launch, control: &Control, run: impl FnOnce() -> T) -> T {
        if !self.is_enabled || launch.range.global.iter().product::<u64>() < MIN_ITEMS {
            return run();
        }
        let (running, ended) = mpsc::channel::<()>();
        let (start, name) = (Instant::now(), &launch.kernel().title());
        let total = launch.range.group_count();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut pause = DELAY;
                while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    self.draw(
                        name,
                        control.groups_done().min(total),
                        total,
                        start.elapsed(),
                    );
                    pause = INTERVAL;
                }
                self.hidden(|| ());
            });
            let result = run();
            drop(running);
            result
        })
    }

    /// Takes the bar away while `write` uses the terminal.
    pub fn hidden<T>(&self, write: impl FnOnce() -> T) -> T {
        let mut is_drawn = self.is_drawn.lock();
        if std::mem::take(&mut *is_drawn) {
            let _ = io::stderr().write_all(b"\r\x1b[K");
        }
        write()
    }

    fn draw(&self, name: &str, done: u64, total: u64, elapsed: Duration) {
        let (bar, width) = ("#".repeat((done * WIDTH / total) as usize), WIDTH as usize);
        let (percent, seconds) = (done * 100 / total, elapsed.as_secs());
        let line = format!("\r{name:.24} [{bar:width$}] {percent}%, {seconds} s\x1b[K");
        let mut is_drawn = self.is_drawn.lock();
        *is_drawn = io::stderr().write_all(line.as_bytes()).is_ok();
    }
}
