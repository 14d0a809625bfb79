//! What to do when the dynamic loader or the kernel refuses one of Gantry's files.

/// A part of the system's message, and its remedy.
const REMEDIES: [(&str, &str); 5] = [
    (
        "version `GLIBC",
        "It was built for a newer C or C++ library than this system's. Build it here, or use \
         Gantry's portable archive, which needs glibc 2.28.",
    ),
    (
        "cannot open shared object file",
        "Install the library that is named, or add its folder to /etc/ld.so.conf.d.",
    ),
    ("failed to map segment", CANNOT_EXECUTE),
    ("Permission denied", CANNOT_EXECUTE),
    (
        "Exec format error",
        "Install a build for this machine's processor.",
    ),
];
const CANNOT_EXECUTE: &str =
    "Make the file readable and executable, on a file system that is not mounted noexec.";

pub(super) fn remedy(reason: &str) -> Option<&'static str> {
    let known = REMEDIES.iter().find(|(part, _)| reason.contains(part));
    known.map(|(_, remedy)| *remedy)
}
