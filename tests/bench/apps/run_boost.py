"""Boost.Compute's algorithms. The program checks each against the standard library."""

import os
import sys

from harness import output_of, report

for line in output_of(os.environ["BOOST_ALGORITHMS"], sys.argv[1]).splitlines():
    if line.startswith("ROW "):
        _, name, seconds = line.split()
        report(name, float(seconds), [], 0)
