//! Numbers and names as a person reads them.

use gantry_core::abi::GantryPciAddress;

/// A size with a binary unit.
pub fn bytes(count: u64) -> String {
    scaled(count as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// A duration with the unit that suits it.
pub fn nanoseconds(count: u64) -> String {
    scaled(count as f64, 1000.0, &["ns", "us", "ms", "s"])
}

/// So many of `unit` in a second, with a decimal prefix.
pub fn rate(count: f64, unit: &str) -> String {
    let count = scaled(count, 1000.0, &["", "k", "M", "G", "T"]);
    format!("{count}{unit}/s")
}

/// As Linux writes it.
pub fn pci_address(address: GantryPciAddress) -> String {
    let GantryPciAddress {
        domain,
        bus,
        device,
        function,
    } = address;
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = usize::from(unit > 0);
    format!("{value:.decimals$} {}", units[unit])
}

/// Text from a program or a driver, with control characters spelt out so that a terminal shows
/// them instead of obeying them.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_units_and_spells_out_control_characters() {
        assert_eq!(bytes(1023), "1023 B");
        assert_eq!(bytes(3 << 19), "1.5 MiB");
        assert_eq!(nanoseconds(2_500_000_000_000), "2500.0 s");
        assert_eq!(printable("é\x1b[2J\n"), "é\\u{1b}[2J\\n");
    }
}
