//! Splits PTX into words and marks.

/// These directives end with their line, and none of them matters here.
const LINE_DIRECTIVES: [&str; 5] = [".version", ".target", ".address_size", ".file", ".loc"];

/// Whether `text` starts as PTX must. Anything later that cannot be read ends the process, since
/// it may be valid and merely not simulated.
pub fn is_ptx(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim_start);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with("//"));
    first.is_some_and(|line| line.starts_with(".version"))
}

pub struct Tokens<'t> {
    tokens: Vec<&'t str>,
    position: usize,
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut tokens = Vec::new();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let (token, after) = rest.split_at(token_length(rest));
            rest = if token == "//" || LINE_DIRECTIVES.contains(&token) {
                after.split_once('\n').map_or("", |(_, rest)| rest)
            } else if token == "/*" {
                after.split_once("*/").map_or("", |(_, rest)| rest)
            } else {
                tokens.push(token);
                after
            };
            rest = rest.trim_start();
        }
        Self {
            tokens,
            position: 0,
        }
    }

    /// The next token, or an empty one at the end.
    pub fn peek(&self) -> &'t str {
        self.tokens.get(self.position).copied().unwrap_or_default()
    }

    pub fn next(&mut self) -> &'t str {
        let token = self.peek();
        if token.is_empty() {
            self.reject("the text ends early");
        }
        self.position += 1;
        token
    }

    /// Takes the next token if it is `wanted`.
    pub fn accept(&mut self, wanted: &str) -> bool {
        let is_next = self.peek() == wanted;
        self.position += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, wanted: &str) {
        if !self.accept(wanted) {
            self.reject(&format!("expected `{wanted}`"));
        }
    }

    pub fn skip_past(&mut self, end: &str) {
        while self.next() != end {}
    }

    pub fn is_at_number(&self) -> bool {
        (self.peek()).starts_with(|first: char| first.is_ascii_digit() || first == '-')
    }

    /// An integer, or the bits of a float.
    pub fn number(&mut self) -> u64 {
        if self.accept("-") {
            return self.number().wrapping_neg();
        }
        let token = self.next().trim_end_matches('U');
        let parsed = match token.split_at_checked(2) {
            Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => {
                u64::from_str_radix(digits, 16)
            }
            _ => token.parse(),
        };
        parsed.unwrap_or_else(|_| self.reject("expected a number"))
    }

    pub fn reject(&self, why: &str) -> ! {
        let end = self.tokens.len().min(self.position + 4);
        let near = self.tokens[self.position.saturating_sub(8)..end].join(" ");
        stop!("cannot read the PTX: {why}, near `{near}`")
    }
}

fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut length = 0;
    loop {
        length += match bytes[length..] {
            [b'/', b'/' | b'*', ..] if length == 0 => return 2,
            [b'"', ..] if length == 0 => return text[1..].find('"').map_or(1, |end| end + 2),
            [b':', b':', ..] => 2,
            [b'_' | b'$' | b'%' | b'.' | 0x80.., ..] => 1,
            [byte, ..] if byte.is_ascii_alphanumeric() => 1,
            _ => return length.max(1),
        };
    }
}
