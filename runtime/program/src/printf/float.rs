//! The digits of `%f`, `%e`, `%g` and `%a`.

use super::format::Conversion;

/// The text of a value that is not negative, in lower case, with no prefix or padding.
pub(super) fn digits(value: f64, conversion: &Conversion) -> String {
    if value.is_nan() {
        return "nan".to_owned();
    }
    if value.is_infinite() {
        return "inf".to_owned();
    }
    let precision = conversion.precision.unwrap_or(6);
    let (mut mantissa, exponent) = match conversion.letter.to_ascii_lowercase() {
        b'f' => (format!("{value:.precision$}"), String::new()),
        b'e' => with_decimal_exponent(scientific(value, precision)),
        b'g' => general(value, precision.max(1), conversion.alternate),
        _ => hexadecimal(value, conversion.precision),
    };
    if conversion.alternate && !mantissa.contains('.') {
        mantissa.push('.');
    }
    mantissa + &exponent
}

fn scientific(value: f64, precision: usize) -> (String, i32) {
    let text = format!("{value:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

fn with_decimal_exponent((mantissa, exponent): (String, i32)) -> (String, String) {
    (mantissa, format!("e{exponent:+03}"))
}

fn general(value: f64, significant: usize, keep_zeros: bool) -> (String, String) {
    let (mantissa, exponent) = scientific(value, significant - 1);
    let (mut mantissa, exponent) = if (-4..significant as i32).contains(&exponent) {
        let precision = (significant as i32 - 1 - exponent) as usize;
        (format!("{value:.precision$}"), String::new())
    } else {
        with_decimal_exponent((mantissa, exponent))
    };
    if !keep_zeros && mantissa.contains('.') {
        mantissa.truncate(mantissa.trim_end_matches('0').trim_end_matches('.').len());
    }
    (mantissa, exponent)
}

fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const FRACTION_BITS: usize = 52;
    const FRACTION_DIGITS: usize = FRACTION_BITS / 4;
    let fraction = value.to_bits() & ((1 << FRACTION_BITS) - 1);
    let (mut significand, exponent) = match (value.to_bits() >> FRACTION_BITS) as i32 {
        0 if fraction == 0 => (0, 0),
        0 => (fraction, -1022),
        biased => (fraction | 1 << FRACTION_BITS, biased - 1023),
    };
    if let Some(kept @ 0..FRACTION_DIGITS) = precision {
        // Round to nearest, ties to even.
        let dropped = 4 * (FRACTION_DIGITS - kept);
        let is_odd = (significand >> dropped) & 1;
        significand = (significand + (1 << (dropped - 1)) - 1 + is_odd) >> dropped << dropped;
    }
    let all_digits = format!("{significand:014x}");
    let (whole, fraction) = all_digits.split_at(1);
    let width = precision.unwrap_or(0);
    let fraction = format!("{:0<width$}", fraction.trim_end_matches('0'));
    let point = if fraction.is_empty() { "" } else { "." };
    (
        format!("{whole}{point}{fraction}"),
        format!("p{exponent:+}"),
    )
}
