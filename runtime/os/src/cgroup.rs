//! The limits of this process's control groups, in version 1 or 2 of Linux's interface.
//!
//! A limit on any ancestor of a group binds it too. Each function takes the root of the file
//! system, so that tests can lay out their own.

use std::path::{Component, Path, PathBuf};

const USUAL_MOUNT: &str = "sys/fs/cgroup";

/// The lowest limit on memory.
pub(crate) fn memory_bytes(root: &Path) -> Option<u64> {
    // Above `memory.high` a process is not killed, but throttled until it hardly runs.
    const FILES: [&str; 3] = ["memory.max", "memory.high", "memory.limit_in_bytes"];
    let groups = groups(root, "memory");
    let limits = groups.iter().flat_map(|group| {
        let files = FILES.iter();
        files.filter_map(|file| read(&group.join(file)).trim().parse().ok())
    });
    limits.min()
}

/// The lowest quota of processor time, in whole cores.
pub(crate) fn cores(root: &Path) -> Option<u64> {
    let ratio = |quota: &str, period: &str| {
        let [quota, period] = [quota, period].map(|text| text.trim().parse::<u64>().ok());
        quota?.checked_div(period?)
    };
    let groups = groups(root, "cpu");
    let limits = groups.iter().filter_map(|group| {
        let file = |name| read(&group.join(name));
        match file("cpu.max").split_once(' ') {
            Some((quota, period)) => ratio(quota, period),
            None => ratio(&file("cpu.cfs_quota_us"), &file("cpu.cfs_period_us")),
        }
    });
    limits.min()
}

/// The folders of the process's group under `controller`, and of the ancestors that it can see.
fn groups(root: &Path, controller: &str) -> Vec<PathBuf> {
    let Some((hierarchy, group)) = membership(&read(&root.join("proc/self/cgroup")), controller)
    else {
        return Vec::new();
    };
    let usual = match hierarchy {
        Hierarchy::Version1(controller) => root.join(USUAL_MOUNT).join(controller),
        Hierarchy::Version2 => root.join(USUAL_MOUNT),
    };
    let (mount, below) = if usual.join(&group).is_dir() {
        (usual, group)
    } else {
        // The table of mounts is long on a host with many containers, so it is read only now.
        find_mount(root, hierarchy, &group).unwrap_or((usual, PathBuf::new()))
    };
    below.ancestors().map(|path| mount.join(path)).collect()
}

#[derive(Clone, Copy)]
enum Hierarchy<'a> {
    /// That of one controller.
    Version1(&'a str),
    Version2,
}

/// Reads `/proc/self/cgroup`, whose lines are `ID:CONTROLLERS:PATH`. A controller is in version 2's
/// hierarchy, whose list is empty, unless a hierarchy of version 1 has it.
fn membership<'a>(table: &str, controller: &'a str) -> Option<(Hierarchy<'a>, PathBuf)> {
    let path_in = |wanted: &str| {
        table.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            lists(controllers, wanted).then(|| relative(path))
        })
    };
    let (hierarchy, path) = match path_in(controller) {
        Some(path) => (Hierarchy::Version1(controller), path),
        None => (Hierarchy::Version2, path_in("")?),
    };
    // A process can lie outside its cgroup namespace, and then sees none of its groups.
    let is_visible = path.components().all(|part| part != Component::ParentDir);
    is_visible.then_some((hierarchy, path))
}

/// Finds the mount that shows `group`, and the group's path below it. A container without a cgroup
/// namespace mounts only its own part of the tree.
fn find_mount(root: &Path, hierarchy: Hierarchy<'_>, group: &Path) -> Option<(PathBuf, PathBuf)> {
    let table = read(&root.join("proc/self/mountinfo"));
    table.lines().rev().find_map(|line| {
        let (mount, file_system) = line.split_once(" - ")?;
        let mut fields = file_system.split(' ');
        let is_wanted = match (hierarchy, fields.next()?) {
            (Hierarchy::Version1(controller), "cgroup") => lists(fields.nth(1)?, controller),
            (Hierarchy::Version2, "cgroup2") => true,
            _ => false,
        };
        let mut fields = mount.split(' ').skip(3);
        let (shown, mount_point) = (relative(fields.next()?), relative(fields.next()?));
        let below = group.strip_prefix(shown).ok()?;
        is_wanted.then(|| (root.join(mount_point), below.to_owned()))
    })
}

fn lists(names: &str, wanted: &str) -> bool {
    names.split(',').any(|name| name == wanted)
}

fn relative(path: &str) -> PathBuf {
    path.trim_start_matches('/').into()
}

/// A file that is absent reads as empty.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The memory and the cores that a tree of these files allows.
    fn limits_in(files: &[(&str, &str)]) -> (Option<u64>, Option<u64>) {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        (memory_bytes(root.path()), cores(root.path()))
    }

    #[test]
    fn the_lowest_limit_of_any_ancestor_counts() {
        let files = [
            ("proc/self/cgroup", "0::/job/step:1/task\n"),
            ("sys/fs/cgroup/job/memory.max", "3000\n"),
            ("sys/fs/cgroup/job/cpu.max", "250000 100000\n"),
            ("sys/fs/cgroup/job/step:1/memory.high", "2000\n"),
            ("sys/fs/cgroup/job/step:1/cpu.max", "400000 100000\n"),
            ("sys/fs/cgroup/job/step:1/task/memory.max", "max\n"),
            ("sys/fs/cgroup/job/step:1/task/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/other/memory.max", "1\n"),
        ];
        assert_eq!(limits_in(&files), (Some(2000), Some(2)));
    }

    #[test]
    fn version_1_wins_on_a_host_with_both() {
        let files = [
            (
                "proc/self/cgroup",
                "5:cpuset:/\n4:memory:/a\n1:cpu,cpuacct:/b/c\n0::/d\n",
            ),
            (
                "sys/fs/cgroup/memory/memory.limit_in_bytes",
                "9223372036854771712\n",
            ),
            ("sys/fs/cgroup/memory/a/memory.limit_in_bytes", "4096\n"),
            ("sys/fs/cgroup/cpu/b/cpu.cfs_quota_us", "300000\n"),
            ("sys/fs/cgroup/cpu/b/cpu.cfs_period_us", "100000\n"),
            ("sys/fs/cgroup/cpu/b/c/cpu.cfs_quota_us", "-1\n"),
            ("sys/fs/cgroup/cpu/b/c/cpu.cfs_period_us", "100000\n"),
            ("sys/fs/cgroup/d/memory.max", "1\n"),
        ];
        assert_eq!(limits_in(&files), (Some(4096), Some(3)));
    }

    #[test]
    fn a_part_of_the_tree_may_be_mounted_anywhere() {
        let mounts = "30 20 0:25 /docker/x /limits rw shared:1 - cgroup cgroup rw,memory\n\
                      31 20 0:26 /docker/x /unified rw - cgroup2 cgroup2 rw\n\
                      32 20 0:27 /docker/x /pids rw - cgroup cgroup rw,pids\n";
        let files = [
            (
                "proc/self/cgroup",
                "4:memory:/docker/x/inner\n0::/docker/x\n",
            ),
            ("proc/self/mountinfo", mounts),
            ("limits/memory.limit_in_bytes", "8192\n"),
            ("limits/inner/memory.limit_in_bytes", "4096\n"),
            ("unified/cpu.max", "100000 100000\n"),
        ];
        assert_eq!(limits_in(&files), (Some(4096), Some(1)));
    }

    #[test]
    fn there_may_be_no_limit() {
        assert_eq!(limits_in(&[]), (None, None));
        let outside = [
            ("proc/self/cgroup", "0::/../other\n"),
            ("sys/fs/cgroup/memory.max", "4096\n"),
        ];
        assert_eq!(limits_in(&outside), (None, None));
    }
}
