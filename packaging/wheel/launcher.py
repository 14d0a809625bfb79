"""The gantry command. The rest of this package is a Gantry installation."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the programs that gantry runs would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = str(Path(__file__).parent / "bin/gantry")
    # Python has changed a C locale in its own environment. The kernel has the original.
    settings = Path("/proc/self/environ").read_bytes().split(b"\0")
    environment = {name: value for name, _, value in (setting.partition(b"=") for setting in settings) if name}
    os.execve(command, [command, *sys.argv[1:]], environment)
