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
    os.execv(command, [command, *sys.argv[1:]])
