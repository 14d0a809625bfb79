//! The file that `gantry check --report` writes.

use std::fs::File;
use std::io::{self, LineWriter, Write};
use std::path::Path;

use anyhow::Context;

/// Writes each line through at once, so that a GPU that stops the machine leaves a report too.
pub(super) fn create(path: &Path) -> anyhow::Result<impl Write + use<>> {
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    let home = std::env::var("HOME").unwrap_or_default();
    Ok(LineWriter::new(WithoutHome::new(file, &home)))
}

/// Writes `~` for the home folder, whose name is usually the user's.
struct WithoutHome<W> {
    inner: W,
    /// With a slash at its end.
    home: Option<String>,
}

impl<W> WithoutHome<W> {
    fn new(inner: W, home: &str) -> Self {
        let home = Some(home.trim_end_matches('/')).filter(|it| !it.is_empty());
        let home = home.map(|it| format!("{it}/"));
        Self { inner, home }
    }
}

impl<W: Write> Write for WithoutHome<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &self.home {
            Some(home) => {
                let text = String::from_utf8_lossy(bytes).replace(home, "~/");
                self.inner.write_all(text.as_bytes())?;
                Ok(bytes.len())
            }
            None => self.inner.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Writes the same to both.
pub(super) struct Tee<A, B>(pub A, pub B);

impl<A: Write, B: Write> Write for Tee<A, B> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes)?;
        self.1.write_all(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()?;
        self.1.flush()
    }
}

/// The kernel's release, the distribution and the processor.
pub(super) fn system() -> String {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let (kernel, release) = (read("/proc/sys/kernel/osrelease"), read("/etc/os-release"));
    let name = (release.lines()).find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let name = name.unwrap_or("an unknown system").trim_matches('"');
    let processor = std::env::consts::ARCH;
    format!("Linux {} ({name}, {processor})", kernel.trim())
}
