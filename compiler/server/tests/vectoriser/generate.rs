//! Random kernels that are free of races and undefined behaviour, so that every build must agree.

/// The size of the input buffer.
pub const INPUT_BYTES: usize = 4096;
/// Above the number of work-items in any launch.
pub const ITEMS: usize = 1024;
/// Each store statement has this many words of the output for each work-item.
pub const WORDS_PER_STORE: usize = 16;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

const PRELUDE: &str = "
#pragma OPENCL FP_CONTRACT OFF
#define CLAMP(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
typedef struct { uchar tag; ushort small; uint words[3]; } Record;
__attribute__((noinline, cold)) uint rare(uint x, uint *also) { *also += x >> 3; return x * 77 + 1; }
uint fold2(uint2 v) { return v.x * 3 + v.y; }
uint fold4(uint4 v) { return v.x + v.y * 3 + v.z * 5 + v.w * 7; }
uint fold_bytes(uchar4 v) { return v.x + v.y * 3 + as_uint(v); }
uint fold_long(ulong v) { return v ^ v >> 32; }
uint fold_record(Record r) { return r.tag + r.small + r.words[0] + r.words[2]; }
kernel void run(global const uint *in, global uint *out, global uint *totals, int n, int m) {
    const int x = get_global_id(0), y = get_global_id(1);
    const int id = (get_global_id(2) * get_global_size(1) + y) * get_global_size(0) + x - get_global_offset(0);
    uint a = id * 2654435761u, b = in[id], c = n, d = x, spare = 0;
    int at = x, same = m;
    ulong wide = a;
    float real = id;
    uint4 v = (uint4)(a, b, 3, y);
    uint array[8] = {0};
    union { uint words[4]; uchar bytes[16]; } mixed = {{1, 2, 3, 4}};
";

const GROUP_PRELUDE: &str = "
    local uint shared[256];
    const uint size = get_local_size(0) * get_local_size(1) * get_local_size(2);
    const uint me = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
    shared[me] = a;
    barrier(CLK_LOCAL_MEM_FENCE);
";

const EPILOGUE: &str = "
end:
    ((global uint8 *)out)[id] = (uint8)(a, b, c ^ spare, d + at + same, fold_long(wide), as_uint(real),
                                        fold4(v), array[b & 7] + mixed.words[a & 3]);
}
";

/// What surrounds a statement.
#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// The whole group gets here together.
    converged: bool,
    /// `break` and `continue` would not skip a barrier.
    may_break: bool,
}

pub struct Program {
    pub source: String,
    pub stores: usize,
}

struct Generator {
    random: Random,
    has_barriers: bool,
    stores: usize,
    names: usize,
    counters: Vec<String>,
}

pub fn program(seed: u64) -> Program {
    let mut random = Random(seed);
    let has_barriers = random.below(3) == 0;
    let mut generator = Generator {
        random,
        has_barriers,
        stores: 1,
        names: 0,
        counters: Vec::new(),
    };
    let place = Place {
        depth: 0,
        converged: true,
        may_break: false,
    };
    let count = 2 + generator.random.below(6);
    let body: String = (0..count).map(|_| generator.statement(place)).collect();
    let source = format!(
        "{PRELUDE}{}{body}{EPILOGUE}",
        if has_barriers { GROUP_PRELUDE } else { "" },
    );
    Program {
        source,
        stores: generator.stores,
    }
}

impl Generator {
    /// A small `int` that is the same in the whole group.
    fn uniform(&mut self) -> String {
        match self.random.below(6) {
            0 => "n".into(),
            1 => "m".into(),
            2 => "same".into(),
            3 if self.has_barriers => "(int)get_group_id(0)".into(),
            _ => self
                .random
                .pick(&[1, 2, 3, 5, 16, 31, 32, 40, 64, 100])
                .to_string(),
        }
    }

    /// A small `int` that often steps evenly between work-items, perhaps with breaks.
    fn index(&mut self, depth: usize) -> String {
        if depth == 0 {
            return match self.random.below(8) {
                0 if !self.counters.is_empty() => {
                    self.counters[self.random.below(self.counters.len())].clone()
                }
                1 if self.has_barriers => "(int)get_local_id(0)".into(),
                _ => self
                    .random
                    .pick(&["x", "x", "x", "id", "id", "y", "at", "at"])
                    .into(),
            };
        }
        let (inner, uniform) = (self.index(depth - 1), self.uniform());
        match self.random.below(20) {
            0 | 1 => format!("({inner} + {uniform})"),
            2 | 3 => format!("({inner} - {uniform})"),
            4 => format!("({uniform} - {inner})"),
            5 | 6 => format!("({inner} * {})", self.random.pick(&[2, 3, 4, 7, 20, -2])),
            7 => format!("({inner} + {})", self.index(depth - 1)),
            8 => format!("({inner} {} {uniform})", self.random.pick(&["&", "|", "^"])),
            9 => format!(
                "({inner} & {})",
                self.random
                    .pick(&["63", "-32", "-m", "(n - 1)", "~(m - 1)", "0x7c"])
            ),
            10 => format!(
                "({inner} {} ({uniform} | 1))",
                self.random.pick(&["/", "%"])
            ),
            11 => format!(
                "({inner} >> {})",
                self.random.pick(&["1", "5", "6", "(m & 7)"])
            ),
            18 => format!(
                "({inner} {})",
                self.random
                    .pick(&["/ 2", "% 4", "^ 3", "& ~1", "& 6", ">> 2"])
            ),
            12 => format!("CLAMP({inner}, 0, {uniform})"),
            13 => format!(
                "({inner} < {uniform} ? {inner} : {})",
                self.index(depth - 1)
            ),
            14 => format!("({inner} < 0 ? -({inner}) : {inner})"),
            15 => format!(
                "(int)({}){inner}",
                self.random.pick(&["uchar", "char", "short", "ushort"])
            ),
            16 => format!("(int)((uint){inner} % (uint)({uniform} | 32))"),
            17 => format!("({inner} == {uniform} ? 0 : {inner})"),
            _ => inner,
        }
    }

    fn load(&mut self) -> String {
        let (ty, fold) = self.random.pick(&[
            ("uint", ""),
            ("uint", ""),
            ("uint", ""),
            ("uchar", ""),
            ("short", "(uint)"),
            ("ulong", "fold_long"),
            ("uint2", "fold2"),
            ("uint4", "fold4"),
            ("uchar4", "fold_bytes"),
            ("Record", "fold_record"),
        ]);
        let depth = self.random.below(3);
        let (index, count) = (
            self.index(depth),
            format!("(int)({INPUT_BYTES} / sizeof({ty}))"),
        );
        let at = |position: String| format!("{fold}(((global const {ty} *)in)[{position}])");
        match self.random.below(7) {
            0 => at(format!("CLAMP({index}, 0, {count} - 1)")),
            1 => at(format!("(uint){index} % {count}")),
            2 => format!(
                "((uint){index} < {count} ? {} : 9u)",
                at(format!("(uint){index}"))
            ),
            3 => format!(
                "((ulong){index} < {count} ? {} : 9u)",
                at(format!("{count} - 1L - {index}"))
            ),
            4 => at(format!("{} % {count}", self.value(0))),
            _ => format!(
                "({index} >= 0 && {index} < {count} ? {} : 7u)",
                at(index.clone())
            ),
        }
    }

    /// Any `uint`.
    fn value(&mut self, depth: usize) -> String {
        if depth == 0 {
            return match self.random.below(8) {
                0 => format!("(uint){}", self.uniform()),
                1 => format!("(uint){}", self.index(1)),
                _ => self
                    .random
                    .pick(&["a", "b", "c", "d", "v.y", "(uint)(wide >> 9)"])
                    .into(),
            };
        }
        let (left, right) = (self.value(depth - 1), self.value(depth - 1));
        match self.random.below(16) {
            0..=3 => format!(
                "({left} {} {right})",
                self.random
                    .pick(&["+", "-", "*", "^", "|", "&", ">>", "<<"])
            ),
            4..=7 => format!("(uint){}", self.load()),
            8 => format!(
                "({left} {} ({right} % 1000 + 1))",
                self.random.pick(&["/", "%"])
            ),
            9 => format!(
                "(uint)((int){left} {} ((int){right} % 50 * 4 + 2))",
                self.random.pick(&["/", "%"])
            ),
            10 => format!("({} ? {left} : {right})", self.condition(false)),
            11 => format!("array[{left} & 7]"),
            12 => format!("(uint)mixed.bytes[{left} & 15]"),
            13 => format!("v[{left} & 3]"),
            14 => format!("(uint)(wide / ({left} | 1))"),
            _ => format!("(uint)((short){left} / ((char){right} | 1))"),
        }
    }

    fn condition(&mut self, uniform: bool) -> String {
        let relation = self.random.pick(&["<", "<", ">", ">=", "==", "!="]);
        match self.random.below(8) {
            _ if uniform => format!("({} {relation} {})", self.uniform(), self.uniform()),
            0..=2 => format!("({} {relation} {})", self.index(1), self.uniform()),
            3 => format!(
                "((uint){} {relation} (uint){})",
                self.index(1),
                self.index(1)
            ),
            4 => format!(
                "({} {} {})",
                self.condition(false),
                self.random.pick(&["&&", "||"]),
                self.condition(true)
            ),
            5 => self.condition(true),
            _ => format!(
                "({} % {} == 0)",
                self.value(1),
                self.random.pick(&[2, 3, 7, 37])
            ),
        }
    }

    fn store(&mut self) -> String {
        let (value, area) = (self.value(1), self.stores * ITEMS * WORDS_PER_STORE);
        self.stores += 1;
        let ty = self.random.pick(&[
            "uint", "uint", "uchar", "ushort", "ulong", "uint2", "uint4", "uchar4",
        ]);
        let position = match self.random.below(9) {
            0 => format!("{} - id", ITEMS - 1),
            1 => format!("id * {} + 1", self.random.pick(&[2, 3, 4])),
            2 => format!("id * 4 + {} % 4", self.value(0)),
            3 => "id ^ (m & 63)".into(),
            4 => format!("(id + n) % {ITEMS}"),
            5 => "(uint)id".into(),
            7 => "(id >> 2) * 5 + (id & 3 ^ 1)".into(),
            6 => format!("2 * ({ITEMS} - id)"),
            _ => "id".into(),
        };
        let value = match ty {
            "uint2" => format!("v.xw + {value}"),
            "uint4" => format!("v + {value}"),
            "uchar4" => format!("as_uchar4({value})"),
            _ => value,
        };
        let operator = self.random.pick(&["=", "+="]);
        format!("((global {ty} *)(out + {area}))[{position}] {operator} {value};\n")
    }

    /// A loop in which each work-item reads on from a place of its own, perhaps to the buffer's end.
    fn row_walk(&mut self) -> String {
        let ty = self
            .random
            .pick(&["uint", "uint", "uchar", "short", "ulong"]);
        let (counter, start) = (self.random.pick(&["int", "uint", "size_t"]), self.value(1));
        let length = self.random.pick(&["(m + 3)", "(b % 40)", "(n & 31)"]);
        let escape = self.random.pick(&["", "if (c % 29 == 0) break;"]);
        format!(
            "{{ {counter} count = {INPUT_BYTES} / sizeof({ty}), from = count - 1 - {start} % 200, to = from + {length};\n\
             for ({counter} k = from; k < (to < count ? to : count); k++) {{ c = c * 3 + ((global const {ty} *)in)[k]; {escape} }} }}\n"
        )
    }

    /// Writes some neighbouring words of a record, in any order, and may read one in between.
    fn record_store(&mut self) -> String {
        let (area, words) = (
            self.stores * ITEMS * WORDS_PER_STORE,
            2 + self.random.below(8),
        );
        self.stores += 1;
        let record = self.random.pick(&["id", "(id ^ (m & 63))"]);
        let mut text = format!("{{ global uint *record = out + {area} + {record} * {words};\n");
        for _ in 0..words + 2 {
            let (word, source) = (self.random.below(words), self.random.below(6 * words));
            let value = if source < words {
                format!("record[{source}] + 1")
            } else {
                self.value(0)
            };
            text += &format!("record[{word}] = {value};\n");
        }
        text + "}\n"
    }

    fn simple_statement(&mut self, place: Place) -> String {
        let (target, value) = (self.random.pick(&["a", "b", "c", "d"]), self.value(2));
        match self.random.below(20) {
            0..=3 => self.store(),
            4 => format!("array[{} & 7] += {value};\n", self.value(0)),
            5 => format!(
                "mixed.{} = {value};\n",
                self.random
                    .pick(&["bytes[a & 15]", "words[same & 3]", "bytes[m & 15]"])
            ),
            6 => format!("wide = wide * 6364136223846793005ul + {value};\n"),
            7 => format!("real = real * 0.5f + (float)({value} & 0xffff) / 3.0f;\n"),
            8 => format!("v = v.yzwx * 3 + {value};\n"),
            9 => format!("v[{} & 3] = {value};\n", self.value(0)),
            10 => format!("at = (at + {}) % 4096;\n", self.uniform()),
            11 => format!("at = x + {};\n", self.uniform()),
            12 if place.converged || !self.has_barriers => {
                format!("same = (same * 3 + {}) & 63;\n", self.uniform())
            }
            13 => format!("{target} = rare({value}, &spare);\n"),
            15 => self.row_walk(),
            16 => self.record_store(),
            14 => {
                let (operation, area) = self.random.pick(&[("add", 0), ("xor", 4), ("or", 8)]);
                format!(
                    "__sync_fetch_and_{operation}(totals + {area} + ({} & 3), {value});\n",
                    self.value(0)
                )
            }
            _ => format!(
                "{target} {} {value};\n",
                self.random.pick(&["=", "+=", "^="])
            ),
        }
    }

    fn block(&mut self, place: Place) -> String {
        let count = 1 + self.random.below(3);
        let place = Place {
            depth: place.depth + 1,
            ..place
        };
        let body: String = (0..count).map(|_| self.statement(place)).collect();
        format!("{{\n{body}}}\n")
    }

    fn repetition(&mut self, place: Place) -> String {
        self.names += 1;
        let (name, uniform) = (format!("i{}", self.names), self.random.below(2) == 0);
        let header = match self.random.below(3) {
            _ if uniform => format!(
                "for (int {name} = 0, limit = {} & 7; {name} < limit; {name}++)",
                self.uniform()
            ),
            0 => format!("for (int {name} = x; {name} < 150; {name} += 37 + (m & 15))"),
            _ => format!(
                "for (int {name} = 0, limit = {} % 6; {name} < limit; {name}++)",
                self.value(1)
            ),
        };
        let converged = place.converged && uniform && self.has_barriers && self.random.below(3) > 0;
        self.counters.push(name);
        let body = self.block(Place {
            converged,
            may_break: !converged,
            ..place
        });
        self.counters.pop();
        format!("{header} {body}")
    }

    fn statement(&mut self, place: Place) -> String {
        let diverged = Place {
            converged: false,
            ..place
        };
        match self.random.below(if place.depth < 3 { 20 } else { 10 }) {
            0..=2 if self.has_barriers && place.converged => format!(
                "shared[me] = {};\nbarrier(CLK_LOCAL_MEM_FENCE);\nb += shared[(uint){} % size];\nbarrier(CLK_LOCAL_MEM_FENCE);\n",
                self.value(1),
                self.index(1),
            ),
            3 | 4 if place.may_break => format!(
                "if {} {};\n",
                self.condition(false),
                self.random.pick(&["break", "continue"])
            ),
            5 if place.depth > 0 => format!(
                "if {} {};\n",
                self.condition(false),
                self.random.pick(&["return", "goto end"])
            ),
            10 | 11 => format!("if {} {}", self.condition(false), self.block(diverged)),
            12 | 13 => format!(
                "if {} {}else {}",
                self.condition(false),
                self.block(diverged),
                self.block(diverged)
            ),
            14 => format!(
                "if {} {}else {}",
                self.condition(true),
                self.block(place),
                self.block(place)
            ),
            15..=17 => self.repetition(place),
            18 => format!(
                "switch ({} % 5) {{\ncase 0: {}case 1: {}break;\ncase 3: {}}}\n",
                self.value(1),
                self.block(diverged),
                self.block(diverged),
                self.block(diverged),
            ),
            19 => {
                // A loop with two entries.
                self.names += 1;
                let (name, inner) = (
                    format!("j{}", self.names),
                    Place {
                        may_break: false,
                        ..diverged
                    },
                );
                let (skip, first, second) =
                    (self.condition(false), self.block(inner), self.block(inner));
                format!(
                    "{{ int {name} = b & 3;\nif {skip} goto {name};\ndo {{ {first}{name}: {second}}} while ({name}--); }}\n"
                )
            }
            _ => self.simple_statement(place),
        }
    }
}
