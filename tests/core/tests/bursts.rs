//! Bursts of launches, which the SDK passes to the driver on another thread. A test loses the device, so
//! these have a process to themselves.

mod support;

use std::io::Write;
use std::time::{Duration, Instant};

use gantry_core::*;
use support::*;

/// The fault plugin refuses a launch with this much local memory.
const REFUSED_LOCAL_BYTES: u64 = 13;

struct Mixer {
    queue: Queue,
    kernel: Kernel,
    word: Buffer,
    expected: u64,
    launches: u64,
}

impl Mixer {
    fn new(device: Device) -> Self {
        let word = Buffer::with_contents(&[0; 8], None).unwrap();
        Self {
            queue: queue(device, false),
            kernel: mix_launch(device, word.whole(), word.whole(), 0).kernel,
            word,
            expected: 0,
            launches: 0,
        }
    }

    fn command(&self, salt: u64, local_bytes: u64) -> Command {
        let mut arguments = Arguments::from_words(&[0, 0, salt]);
        arguments.bind(0, self.word.whole(), true);
        arguments.bind(8, self.word.whole(), false);
        let mut launch = Launch::new(self.kernel.clone(), Grid::linear(1, 1), arguments);
        launch.dynamic_local_bytes = local_bytes;
        let mut command = Command::of(Operation::Launch(launch));
        command.interest = Interest::Unobserved;
        command
    }

    fn launch(&mut self) -> Result<Event> {
        self.launches += 1;
        self.expected = mix(self.expected, self.expected, self.launches);
        self.queue.enqueue(self.command(self.launches, 0))
    }

    /// Launches until the submission thread has been at work for a while, and returns the last event.
    fn burst(&mut self) -> Event {
        let start = Instant::now();
        loop {
            let is_offloaded = has_submission_thread();
            let last = (0..1000).map(|_| self.launch().unwrap()).last().unwrap();
            if is_offloaded {
                return last;
            }
            assert!(start.elapsed() < Duration::from_secs(60), "no thread");
        }
    }

    fn read_through(&self, queue: &Queue) -> u64 {
        let mut bytes = [0; 8];
        queue.read(&self.word, 0, &mut bytes).unwrap();
        u64::from_ne_bytes(bytes)
    }
}

fn has_submission_thread() -> bool {
    let mut threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    threads.any(|thread| {
        std::fs::read_to_string(thread.path().join("comm"))
            .is_ok_and(|name| name == "gantry-submit\n")
    })
}

#[test]
fn bursts_keep_their_order_and_their_failures() {
    if gantry_os::limits::threads() == 1 {
        // Cargo hides what `eprintln!` writes in a test that passes.
        return writeln!(
            std::io::stderr(),
            "SKIP  offloading a burst needs a second core"
        )
        .unwrap();
    }
    // SAFETY: this is the only test, and the runtime has no thread yet.
    unsafe { std::env::set_var("GANTRY_FAULT", "run:2000000:fail") };
    let device = all_devices()[0];
    let (mut mixer, other) = (Mixer::new(device), queue(device, false));

    for _ in 0..10 {
        mixer.burst();
        assert_eq!(mixer.read_through(&mixer.queue), mixer.expected);

        other.enqueue(marker_after(&[&mixer.burst()])).unwrap();
        assert_eq!(mixer.read_through(&other), mixer.expected);

        // A launch that the plugin can refuse beforehand still fails alone.
        let last = mixer.burst();
        let refused = mixer.queue.enqueue(mixer.command(0, REFUSED_LOCAL_BYTES));
        assert_eq!(
            refused.unwrap().wait().unwrap_err().kind(),
            ErrorKind::Failed
        );
        assert_eq!(last.status(), Status::Complete);
        assert_eq!(mixer.read_through(&mixer.queue), mixer.expected);
    }

    // The injected fault strikes inside a burst. Whichever thread made the call, it is not lost.
    while mixer.launches < 2_000_100 && mixer.launch().is_ok() {}
    let error = mixer.queue.finish().unwrap_err();
    assert!(error.to_string().contains("an injected fault"), "{error}");
}
