"""hashcat cracks an MD5 and a SHA-256 hash, and then reports its own speed."""

import hashlib
import sys

from harness import IS_FIRST_RUN, ON_GPU, output_of, report

PASSWORD = "gantry"
HASHCAT = ["hashcat", "--force", "--quiet", "--potfile-disable", "--optimized-kernel-enable"]
HASHCAT += ["--backend-ignore-cuda", "--backend-ignore-hip", "--opencl-device-types", "2" if ON_GPU else "1"]
# Times are for this many hashes.
HASHES = 1e9

for name, mode in [("md5", "0"), ("sha256", "1400")]:
    digest = hashlib.new(name, PASSWORD.encode()).hexdigest()
    cracked = output_of(*HASHCAT, "--hash-type", mode, "--attack-mode", "3", digest, "?l?l?l?lry")
    if f"{digest}:{PASSWORD}" not in cracked:
        sys.exit(f"hashcat has missed the password:\n{cracked}")
    seconds = 0.0
    if not IS_FIRST_RUN:
        figures = output_of(*HASHCAT, "--hash-type", mode, "--benchmark", "--machine-readable")
        line = next(line for line in figures.splitlines() if line.startswith(f"1:{mode}:"))
        seconds = HASHES / float(line.split(":")[-1])
    report(name, seconds, list(PASSWORD.encode()), 0)
