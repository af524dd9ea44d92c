//! Child processes, and what they cost.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};

use crate::timing::seconds_on;

#[derive(Clone, Copy)]
pub enum Core {
    Server,
    Load,
}

impl Core {
    /// A command that runs on this core alone.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("taskset");
        command.args(["-c", &(self as u8).to_string()]).arg(program);
        // The caller's own settings could name a real store or token.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"FAHAO_"))
        {
            command.env_remove(name);
        }
        command
    }
}

/// The `fahao` that was built beside this program.
pub fn binary() -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name("fahao");
    ensure!(path.exists(), "{} is missing: run scripts/bench.sh", path.display());
    Ok(path)
}

pub fn fahao(core: Core) -> Result<Command> {
    Ok(core.command(binary()?))
}

/// Killed when dropped.
pub struct Process(pub Child);

impl Process {
    /// The CPU time of all its threads, in the kernel too: what `/proc/PID/stat` gives, to the nanosecond.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let mut clock = 0;
        // SAFETY: the call writes only to `clock`.
        let failed = unsafe { libc::clock_getcpuclockid(self.0.id() as i32, &mut clock) };
        ensure!(failed == 0, "the server has ended");
        Ok(seconds_on(clock))
    }

    /// Microseconds of its CPU time for each of the things that `work` counts.
    pub fn micros_each(&self, work: impl FnOnce() -> Result<u64>) -> Result<f64> {
        let before = self.cpu_seconds()?;
        let count = work()?;
        Ok((self.cpu_seconds()? - before) * 1e6 / count as f64)
    }

    /// The most memory that it has had resident.
    pub fn peak_megabytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("it has ended")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: no memory is involved, and the number is still this child's, since it has not been reaped.
        unsafe { libc::kill(self.0.id() as i32, signal) };
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
