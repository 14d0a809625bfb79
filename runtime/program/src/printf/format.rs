//! Formats one call of OpenCL C's `printf`, independently of the C library's locale.

use gantry_compiler::printf::Value;

use super::float;

type Arguments<'a> = std::slice::Iter<'a, Value<'a>>;

/// Keeps a mistaken width, or precision of a number, from exhausting memory.
const LARGEST_FIELD: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Conversion {
    left_justify: bool,
    always_sign: bool,
    space_for_sign: bool,
    zero_pad: bool,
    pub alternate: bool,
    width: usize,
    pub precision: Option<usize>,
    lanes: Option<usize>,
    /// The element size that a length modifier names.
    element_size: Option<usize>,
    pub letter: u8,
}

/// Appends the formatted text. A conversion is copied if it is malformed, is too wide or has no
/// fitting argument.
pub(super) fn render(mut format: &[u8], arguments: &[Value], out: &mut Vec<u8>) {
    let arguments = &mut arguments.iter();
    while let Some(percent) = format.iter().position(|&byte| byte == b'%') {
        out.extend_from_slice(&format[..percent]);
        let mut rest = &format[percent + 1..];
        let parsed = Conversion::parse(&mut rest, arguments);
        let written = parsed.and_then(|parsed| parsed.write(arguments, out));
        if written.is_none() {
            out.extend_from_slice(&format[percent..format.len() - rest.len()]);
        }
        format = rest;
    }
    out.extend_from_slice(format);
}

fn take_prefix(text: &mut &[u8], prefix: &[u8]) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn take_number(text: &mut &[u8]) -> usize {
    let mut number: usize = 0;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        number = (number.saturating_mul(10)).saturating_add(usize::from(digit - b'0'));
        *text = rest;
    }
    number
}

/// A width or a precision: digits, or `*` for the next argument.
fn take_amount(text: &mut &[u8], arguments: &mut Arguments) -> Option<i32> {
    if !take_prefix(text, b"*") {
        return Some(take_number(text).try_into().unwrap_or(i32::MAX));
    }
    match arguments.next()? {
        Value::Integer { lanes, .. } => Some(*lanes.first()? as i32),
        _ => None,
    }
}

impl Conversion {
    fn parse(text: &mut &[u8], arguments: &mut Arguments) -> Option<Self> {
        let mut conversion = Self::default();
        loop {
            match text.first()? {
                b'-' => conversion.left_justify = true,
                b'+' => conversion.always_sign = true,
                b' ' => conversion.space_for_sign = true,
                b'0' => conversion.zero_pad = true,
                b'#' => conversion.alternate = true,
                _ => break,
            }
            *text = &text[1..];
        }
        let width = take_amount(text, arguments)?;
        conversion.left_justify |= width < 0;
        conversion.width = width.unsigned_abs() as usize;
        if take_prefix(text, b".") {
            conversion.precision = take_amount(text, arguments)?.try_into().ok();
        }
        conversion.lanes = take_prefix(text, b"v").then(|| take_number(text));
        // Only `hh`, `hl`, `h` and `l` are OpenCL C, but kernels in the wild use the rest.
        let modifiers = [
            ("hh", 1),
            ("hl", 4),
            ("h", 2),
            ("ll", 16),
            ("l", 8),
            ("j", 16),
            ("z", 8),
            ("t", 8),
            ("L", 8),
        ];
        conversion.element_size = modifiers
            .into_iter()
            .find(|(modifier, _)| take_prefix(text, modifier.as_bytes()))
            .map(|(_, size)| size);
        conversion.letter = *text.split_off_first()?;
        Some(conversion)
    }

    fn write(&self, arguments: &mut Arguments, out: &mut Vec<u8>) -> Option<()> {
        if self.letter == b'%' {
            out.push(b'%');
            return Some(());
        }
        let argument = arguments.next()?;
        let digits = self.precision.filter(|_| self.letter != b's');
        if self.width.max(digits.unwrap_or(0)) > LARGEST_FIELD {
            return None;
        }
        match (self.letter, argument) {
            (
                b's',
                Value::Pointer {
                    address: 0,
                    text: [],
                },
            ) => {
                self.pad("", b"(null)", false, out);
            }
            (b's', Value::Pointer { text, .. }) => {
                let length = text.len().min(self.precision.unwrap_or(usize::MAX));
                self.pad("", &text[..length], false, out);
            }
            (b'p', Value::Pointer { address, .. }) => {
                self.pad("0x", format!("{address:x}").as_bytes(), false, out);
            }
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', Value::Pointer { address, .. }) => {
                self.write_integer(u128::from(*address), 8, out);
            }
            (b'c', Value::Integer { lanes, .. }) => {
                self.pad("", &[*lanes.first()? as u8], false, out)
            }
            (b'p', Value::Integer { lanes, .. }) => {
                self.pad("0x", format!("{:x}", lanes.first()?).as_bytes(), false, out);
            }
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', Value::Integer { bytes, lanes }) => {
                self.write_lanes(lanes, out, |bits, out| {
                    self.write_integer(bits, usize::from(*bytes), out);
                })?;
            }
            (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A', Value::Float { lanes }) => {
                self.write_lanes(lanes, out, |value, out| self.write_float(value, out))?;
            }
            _ => return None,
        }
        Some(())
    }

    fn write_lanes<T: Copy>(
        &self,
        lanes: &[T],
        out: &mut Vec<u8>,
        write: impl Fn(T, &mut Vec<u8>),
    ) -> Option<()> {
        for (index, &lane) in lanes.get(..self.lanes.unwrap_or(1))?.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            write(lane, out);
        }
        Some(())
    }

    fn write_integer(&self, bits: u128, stored_size: usize, out: &mut Vec<u8>) {
        let unused = 128 - 8 * stored_size.clamp(1, self.element_size.unwrap_or(4));
        let bits = bits << unused >> unused;
        let (prefix, mut digits) = match self.letter {
            b'd' | b'i' => {
                let value = (bits << unused) as i128 >> unused;
                (self.sign(value < 0), value.unsigned_abs().to_string())
            }
            b'o' => ("", format!("{bits:o}")),
            b'x' if self.alternate && bits != 0 => ("0x", format!("{bits:x}")),
            b'X' if self.alternate && bits != 0 => ("0X", format!("{bits:X}")),
            b'x' => ("", format!("{bits:x}")),
            b'X' => ("", format!("{bits:X}")),
            _ => ("", bits.to_string()),
        };
        match self.precision {
            Some(0) if bits == 0 => digits.clear(),
            Some(precision) => digits = format!("{digits:0>precision$}"),
            None => {}
        }
        if self.letter == b'o' && self.alternate && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        self.pad(prefix, digits.as_bytes(), self.precision.is_none(), out);
    }

    fn write_float(&self, value: f64, out: &mut Vec<u8>) {
        let mut prefix = self.sign(value.is_sign_negative()).to_owned();
        if value.is_finite() && self.letter.eq_ignore_ascii_case(&b'a') {
            prefix.push_str("0x");
        }
        let mut digits = float::digits(value.abs(), self);
        if self.letter.is_ascii_uppercase() {
            prefix.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        self.pad(&prefix, digits.as_bytes(), value.is_finite(), out);
    }

    fn sign(&self, negative: bool) -> &'static str {
        match self {
            _ if negative => "-",
            Self {
                always_sign: true, ..
            } => "+",
            Self {
                space_for_sign: true,
                ..
            } => " ",
            _ => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], may_use_zeros: bool, out: &mut Vec<u8>) {
        let padding = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = if self.left_justify {
            (0, 0, padding)
        } else if self.zero_pad && may_use_zeros {
            (0, padding, 0)
        } else {
            (padding, 0, 0)
        };
        out.extend(std::iter::repeat_n(b' ', before));
        out.extend_from_slice(prefix.as_bytes());
        out.extend(std::iter::repeat_n(b'0', zeros));
        out.extend_from_slice(body);
        out.extend(std::iter::repeat_n(b' ', after));
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn integers(bytes: u8, lanes: &[u64]) -> Value<'static> {
        Value::Integer {
            bytes,
            lanes: lanes.iter().copied().map(u128::from).collect(),
        }
    }

    fn floats(lanes: &[f64]) -> Value<'static> {
        Value::Float {
            lanes: lanes.to_vec(),
        }
    }

    fn ours(format: &str, arguments: &[Value]) -> String {
        let mut out = Vec::new();
        render(format.as_bytes(), arguments, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }

    macro_rules! c_library {
        ($format:expr, $($value:expr),+) => {{
            let format = CString::new($format.as_str()).unwrap();
            let mut text = vec![0u8; 1024];
            let (target, format) = (text.as_mut_ptr().cast(), format.as_ptr());
            // SAFETY: the format takes arguments of these types, and the size is the buffer's.
            let length = unsafe { libc::snprintf(target, 1024, format, $($value),+) };
            text.truncate(length as usize);
            String::from_utf8(text).unwrap()
        }};
    }

    #[test]
    fn vectors_strings_and_mistakes() {
        let vector = [floats(&[1.0, 2.5, -3.0, 0.0])];
        assert_eq!(ours("%2.2v4hlf", &vector), "1.00,2.50,-3.00,0.00");
        assert_eq!(ours("%v3hlg", &vector), "1,2.5,-3");
        assert_eq!(ours("%v8hlg", &vector), "%v8hlg");
        assert_eq!(ours("%#v2hhx", &[integers(1, &[0xfa, 0xfb])]), "0xfa,0xfb");
        assert_eq!(ours("%v2hd", &[integers(2, &[0xffff, 2])]), "-1,2");
        let text = [
            Value::Pointer {
                address: 8,
                text: b"abc",
            },
            integers(4, &[b'x'.into()]),
        ];
        assert_eq!(ours("[%-4.2s|%3c] 5%%", &text), "[ab  |  x] 5%");
        assert_eq!(ours("%d and %q and %", &[]), "%d and %q and %");
        let numbers = [integers(4, &[1]), integers(4, &[2])];
        assert_eq!(
            ours("%99999999999999999999d %d", &numbers),
            "%99999999999999999999d 2"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn integers_match_the_c_library(
            format in "%[-+ #0]{0,3}([1-9][0-9]?)?(\\.[0-9]{0,2})?(hh|h|l)?[diouxX]",
            value in prop_oneof![any::<i64>(), -2i64..2],
        ) {
            prop_assert_eq!(ours(&format, &[integers(8, &[value as u64])]), c_library!(format, value));
        }

        #[test]
        fn widths_and_precisions_from_arguments_match_the_c_library(
            format in "%[-+ #0]{0,3}\\*\\.\\*[dx]",
            numbers in [-20..20, -20..20, -999..999],
        ) {
            let [width, precision, value]: [i32; 3] = numbers;
            let arguments = numbers.map(|number| integers(4, &[u64::from(number as u32)]));
            prop_assert_eq!(ours(&format, &arguments), c_library!(format, width, precision, value));
        }

        #[test]
        fn floats_match_the_c_library(
            format in "%[-+ #0]{0,3}([1-9][0-9]?)?(\\.[0-9]{0,2})?[fFeEgGaA]",
            value in prop_oneof![
                proptest::num::f64::ANY,
                (-4000i32..4000).prop_map(|n| f64::from(n) / 16.0),
            ],
        ) {
            prop_assert_eq!(ours(&format, &[floats(&[value])]), c_library!(format, value));
        }

        #[test]
        fn any_format_and_arguments_render(
            format in "[%v0-9.hlsdfac#*-]{0,12}",
            bytes in any::<u8>(),
            lanes in proptest::collection::vec(any::<u64>(), 0..5),
        ) {
            let text = ours(&format!("<{format}"), &[integers(bytes, &lanes), floats(&[0.1])]);
            prop_assert!(text.starts_with('<'));
        }
    }
}
