//! Each cpu device's own number of teams and limit of their threads. libgomp has only the host's.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::route::{Route, intercept_routines};
use crate::routines::running_on;
use crate::trampoline::Call;

const TEAMS: usize = 0;
const THREADS: usize = 1;
const VARIABLES: [&str; 2] = ["OMP_NUM_TEAMS", "OMP_TEAMS_THREAD_LIMIT"];

intercept_routines! {
    "omp_get_max_teams" @ "OMP_5.1" as gantry_get_teams => get::<TEAMS>,
    "omp_get_max_teams_" @ "OMP_5.1" as gantry_get_teams_ => get::<TEAMS>,
    "omp_set_num_teams" @ "OMP_5.1" as gantry_set_teams => set::<TEAMS>,
    "omp_set_num_teams_" @ "OMP_5.1" as gantry_set_teams_ => set_from::<TEAMS, i32>,
    "omp_set_num_teams_8_" @ "OMP_5.1" as gantry_set_teams_8_ => set_from::<TEAMS, i64>,
    "omp_get_teams_thread_limit" @ "OMP_5.1" as gantry_get_threads => get::<THREADS>,
    "omp_get_teams_thread_limit_" @ "OMP_5.1" as gantry_get_threads_ => get::<THREADS>,
    "omp_set_teams_thread_limit" @ "OMP_5.1" as gantry_set_threads => set::<THREADS>,
    "omp_set_teams_thread_limit_" @ "OMP_5.1" as gantry_set_threads_ => set_from::<THREADS, i32>,
    "omp_set_teams_thread_limit_8_" @ "OMP_5.1" as gantry_set_threads_8_ => set_from::<THREADS, i64>,
    "GOMP_teams4" @ "GOMP_5.1" as gantry_teams => start_teams,
}

/// `None` outside a region. A setting of 0 leaves the choice to libgomp.
fn settings(route: Route) -> Option<&'static [AtomicI32; 2]> {
    static DEVICES: OnceLock<Vec<[AtomicI32; 2]>> = OnceLock::new();
    let device = running_on().filter(|_| route.is_attached)?;
    let initial = |device| VARIABLES.map(|it| AtomicI32::new(from_environment(it, device)));
    let devices = DEVICES.get_or_init(|| (0..route.host_number).map(initial).collect());
    devices.get(device as usize)
}

fn from_environment(variable: &str, device: c_int) -> c_int {
    let read = |suffix: &str| {
        let text = std::env::var(format!("{variable}_{suffix}")).ok()?;
        text.trim().parse().ok().filter(|it| *it > 0)
    };
    let suffixes = [&format!("DEV_{device}"), "DEV", "ALL"];
    suffixes.into_iter().find_map(read).unwrap_or(0)
}

extern "C" fn return_first(value: c_int) -> c_int {
    value
}

fn get<const SETTING: usize>(route: Route, call: &mut Call) -> usize {
    let Some(settings) = settings(route) else {
        return route.next;
    };
    call.arguments[0] = settings[SETTING].load(Ordering::Relaxed) as usize;
    return_first as *const () as usize
}

fn set<const SETTING: usize>(route: Route, call: &mut Call) -> usize {
    store::<SETTING>(route, (call.arguments[0] as c_int).into())
}

/// Fortran passes the value's address.
fn set_from<const SETTING: usize, T: Into<i64>>(route: Route, call: &mut Call) -> usize {
    // SAFETY: that is the routine's parameter.
    store::<SETTING>(
        route,
        unsafe { (call.arguments[0] as *const T).read() }.into(),
    )
}

fn store<const SETTING: usize>(route: Route, value: i64) -> usize {
    let Some(settings) = settings(route) else {
        return route.next;
    };
    if value >= 0 {
        settings[SETTING].store(value.try_into().unwrap_or(c_int::MAX), Ordering::Relaxed);
    }
    return_first as *const () as usize
}

/// Fills in what the construct's clauses leave open.
fn start_teams(route: Route, call: &mut Call) -> usize {
    const FEWEST_TEAMS: usize = 0;
    const THREAD_LIMIT: usize = 2;
    if let Some(settings) = settings(route) {
        for (argument, setting) in [(FEWEST_TEAMS, TEAMS), (THREAD_LIMIT, THREADS)] {
            if call.arguments[argument] as c_int == 0 {
                call.arguments[argument] = settings[setting].load(Ordering::Relaxed) as usize;
            }
        }
    }
    route.next
}
