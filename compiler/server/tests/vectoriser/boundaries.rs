//! Small random kernels in which the lanes of one vector lie on both sides of a limit: the end of a
//! buffer, the edge of a condition, or the range of a type.
//!
//! LLVM moves arithmetic out of the conditions that made it safe. So these kernels nest loops, and
//! test the work-item's id plus an outer counter in the innermost.

use crate::generate::{INPUT_BYTES, ITEMS, Program, Random, WORDS_PER_STORE};
use crate::run::Launch;
use crate::versions;

/// A signed type, its unsigned twin, and their width.
const INTEGERS: [(&str, &str, u32); 4] = [
    ("char", "uchar", 8),
    ("short", "ushort", 16),
    ("int", "uint", 32),
    ("long", "ulong", 64),
];

const PRELUDE: &str = "
#pragma OPENCL FP_CONTRACT OFF
uint fold(ulong v) { return v ^ v >> 32; }
__attribute__((noinline, cold)) uint fetch(global const uint *from, long at) { return from[at]; }
__attribute__((noinline, cold)) long twice(long v) { return v * 2; }
uint within(global const uint *from, int at, int size) { return at >= 0 && at < size ? from[at] : 5; }
constant uint table[5] = {3, 1, 4, 1, 5};
kernel void run(global const uint *in, global uint *out, global uint *totals, int n, int m) {
    const size_t x = get_global_id(0), first = get_global_offset(0);
    const int id = get_global_id(1) * get_global_size(0) + (x - first);
    uint sum = 1, own[4] = {n, m, 3, 4};
";

const TILE: &str = "
    local uint tile[256];
    const int me = get_local_id(1) * get_local_size(0) + get_local_id(0);
    const int size = get_local_size(0) * get_local_size(1);
    tile[me] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
";

/// A variable `j`, and a condition under which `j - low` is from 0 to `count - 1`.
struct Window {
    declaration: String,
    condition: String,
    ty: &'static str,
    low: i128,
    count: i128,
}

/// A literal with the low 64 bits of `value`.
fn long(value: i128) -> String {
    format!("(long){}ul", value as u64)
}

fn window(random: &mut Random) -> Window {
    let (signed, unsigned, bits) = random.pick(&[&INTEGERS[..], &[INTEGERS[2]; 2]].concat());
    let is_signed = random.below(3) > 0;
    let (ty, lowest) = if is_signed {
        (signed, -1_i128 << (bits - 1))
    } else {
        (unsigned, 0)
    };
    let (highest, count) = (lowest + (1 << bits) - 1, random.pick(&[5, 16, 21, 64, 100]));
    let middle = (lowest + (1 << (bits - 1)) - count / 2).max(lowest);
    let low = random.pick(&[0, 0, 0, 16, middle, lowest, highest + 1 - count]);

    let step = random.pick(&[1, 1, 1, -1, 2, -3, 4]);
    let counter = random.pick(&["+ a", "- a", "+ 3 * a", "+ a * m", "- (in[a & 7] & 31)"]);
    let lead = i128::from(random.pick(&[0, 3, 13, 37]));
    let start = if step > 0 {
        low - lead
    } else {
        low + count + lead
    };
    let declaration = if start.abs() < 1000 && bits == 32 && random.below(2) == 0 {
        format!("{ty} j = id * {step} + {start} {counter};")
    } else {
        let item = random.pick(&["(ulong)id", "(x - first)", "x"]);
        format!("{ty} j = {item} * {step} + {} {counter};", long(start))
    };
    let [from, to] = [low, low + count - 1].map(|end| format!("({ty}){}", long(end)));
    let condition = match random.below(4) {
        0 => format!("({unsigned})(({unsigned})j - ({unsigned}){from}) < {count}"),
        1 => format!("j >= {from} && j <= {to} && (j & 2) == 0"),
        _ => format!("j >= {from} && j <= {to}"),
    };
    Window {
        declaration,
        condition,
        ty,
        low,
        count,
    }
}

/// The position of `j` in its window, written in one of the ways that give different IR.
fn position(random: &mut Random, window: &Window) -> String {
    let (ty, low) = (window.ty, long(window.low));
    match random.below(4) {
        _ if window.low == 0 => "j".into(),
        0 => format!("(j - ({ty}){low})"),
        // The compiler cannot know that this bias is a constant.
        1 => format!("(long)((ulong)j - (ulong)({low} + (n < 0)))"),
        _ => format!("(long)((ulong)j - (ulong){low})"),
    }
}

/// A load that reaches the first or the last element of its array.
fn load(random: &mut Random, window: &Window, has_tile: bool) -> String {
    let (at, count) = (position(random, window), window.count);
    let (ty, size) = random.pick(&[
        ("uint", 4),
        ("uint", 4),
        ("uchar", 1),
        ("short", 2),
        ("ulong", 8),
    ]);
    let (array, length) = (format!("((global const {ty} *)in)"), INPUT_BYTES / size);
    match random.below(12) {
        0 | 1 => format!("{array}[{at}]"),
        2 => format!("{array}[2 * {at}] + 0u + {array}[2 * {at} + 1]"),
        3 => format!("{array}[{at} + {}]", length as i128 - count),
        4 => format!("{array}[{} - {at}]", length - 1),
        5 => format!("{array}[{at} * 3 + b]"),
        6 => format!("({array} + {length})[-1 - (long){at} / 2]"),
        7 => format!("fetch(in, {at})"),
        8 => format!("within(in, {at} - 2, 9)"),
        9 => format!("({at} < 5 ? table[{at}] : own[{at} & 3])"),
        _ if has_tile => format!("({at} < size ? tile[{at}] : 2)"),
        _ => format!("{array}[{at} | 128]"),
    }
}

/// Arithmetic that is free of overflow only inside the window.
fn arithmetic(random: &mut Random, window: &Window) -> String {
    let at = position(random, window);
    let (signed, unsigned, _) = random.pick(&INTEGERS);
    let other = random.pick(&[signed, unsigned]);
    match random.below(10) {
        0 => format!("{at} + {}", random.pick(&[16, 128, 1024])),
        1 => format!("{at} * {} + 1", random.pick(&[2, 4, 3, 1 << 24])),
        2 => format!("{} - {at}", window.count - 1),
        3 => format!("{at} + (INT_MAX - {})", window.count),
        4 => format!("({other}){at} + 0ul + ({other})j"),
        5 => format!("j {}", random.pick(&["/ 4", "% 8", ">> 1", "^ 7", "& ~3"])),
        6 => "abs(j)".into(),
        7 => format!("twice({at})"),
        8 => format!("(ulong)({at} * 0.75f)"),
        _ => format!("min((long){at}, (long)m) + 1000 / ({at} + 1)"),
    }
}

/// Results that the language leaves to the implementation, and that must not depend on the version.
fn out_of_range(random: &mut Random, window: &Window) -> String {
    let at = position(random, window);
    let (signed, unsigned, _) = random.pick(&INTEGERS);
    let ty = random.pick(&[signed, unsigned]);
    let real = match random.below(5) {
        0 => format!("as_float(in[{at}])"),
        1 => format!(
            "((int){at} - 9) * {}",
            random.pick(&["7.3f", "1e8f", "1e18"])
        ),
        2 => format!("(n - 64) * {}", random.pick(&["9.5f", "3e9f", "1e30"])),
        3 => "(float)m / (n - 64)".into(),
        _ => format!("as_double(((global const ulong *)in)[{at}])"),
    };
    match random.below(4) {
        0 => format!("convert_{ty}_rte({real})"),
        1 => format!("convert_{ty}2((double2)({real})).y"),
        2 => format!("(long)((int)in[{at}] * 31 + n * 0x1234567)"),
        _ => format!("({ty})({real})"),
    }
}

fn statement(random: &mut Random, window: &Window, stores: &mut usize, has_tile: bool) -> String {
    let value = match random.below(5) {
        0 | 1 => load(random, window, has_tile),
        2 | 3 => arithmetic(random, window),
        _ => out_of_range(random, window),
    };
    if random.below(2) == 0 {
        return format!("sum = sum * 3 + fold({value});");
    }
    let area = *stores * ITEMS * WORDS_PER_STORE;
    *stores += 1;
    format!("out[{area} + b * {ITEMS} + id] = fold({value});")
}

fn nest(random: &mut Random, stores: &mut usize, has_tile: bool) -> String {
    let window = window(random);
    let count = 1 + random.below(2);
    let body: String = (0..count)
        .map(|_| statement(random, &window, stores, has_tile))
        .collect();
    let (declaration, condition) = (&window.declaration, &window.condition);
    let outer = random.pick(&[
        "for (int a = 0; a < n % 5; a++)",
        "for (int a = -(n & 3); a <= (n & 3); a++)",
        "for (long a = n % 3; a >= 0; a--)",
        "for (int a = 1; a < 2; a++)",
    ]);
    let inner = random.pick(&[
        "for (int b = 0; b < m % 3 + 1; b++)",
        "for (uint b = 0; b < n % 4; b++)",
        "for (int b = 0; b < (id & 3); b++)",
    ]);
    let guarded = match random.below(4) {
        0 => format!("if (!({condition})) continue; {body}"),
        1 => format!("if ({condition}) {{ {body} }} else sum += 7;"),
        _ => format!("if ({condition}) {{ {body} }}"),
    };
    let loops = match random.below(4) {
        0 if has_tile => {
            format!("{declaration} {inner} {{ {guarded} }} barrier(CLK_LOCAL_MEM_FENCE);")
        }
        1 if has_tile => {
            format!("{declaration} barrier(CLK_LOCAL_MEM_FENCE); {inner} {{ {guarded} }}")
        }
        0 | 2 => format!("{inner} {{ {declaration} {guarded} }}"),
        _ => format!("{declaration} {inner} {{ {guarded} }}"),
    };
    format!("{outer} {{\n{loops}\n}}\n")
}

fn program(seed: u64) -> Program {
    let (mut random, mut stores) = (Random(seed), 1);
    let has_tile = random.below(4) == 0;
    let nests: String = (0..1 + random.below(2))
        .map(|_| nest(&mut random, &mut stores, has_tile))
        .collect();
    let tile = if has_tile { TILE } else { "" };
    let source = format!("{PRELUDE}{tile}{nests}out[id] = sum;\n}}\n");
    Program { source, stores }
}

/// Ids start at 0, or shortly before they pass a limit of `int` or `uint`.
fn launch(random: &mut Random) -> Launch {
    let (global, local) = random.pick(&[
        ([256, 1, 1], [128, 1, 1]),
        ([200, 2, 1], [100, 2, 1]),
        ([48, 4, 1], [16, 4, 1]),
        ([36, 2, 1], [12, 2, 1]),
    ]);
    let first = random.pick(&[0, 0, 0, 5, (1 << 31) - 11, (1 << 32) - 19]);
    Launch {
        global,
        local,
        offset: [first, 0, 0],
    }
}

#[test]
fn lanes_on_both_sides_of_a_limit_match_one_lane() {
    for seed in crate::seeds(64) {
        versions::assert_agree(&program(seed), seed, launch);
    }
}
