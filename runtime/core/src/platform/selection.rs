//! `GANTRY_DEVICES`: which devices are seen, and in which order.

/// One item of the list: `NAME` or `NAME:INDEX`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Choice {
    pub(super) plugin: String,
    /// The text after the colon. It is checked once the plugin's devices are known.
    pub(super) index: Option<String>,
}

/// The user's list, or `None` if every device is wanted.
pub(super) fn from_environment() -> Option<Vec<Choice>> {
    parse(&std::env::var_os("GANTRY_DEVICES")?.to_string_lossy())
}

fn parse(list: &str) -> Option<Vec<Choice>> {
    let items = list.split(',').map(str::trim);
    let choices: Vec<Choice> = items
        .filter(|item| !item.is_empty())
        .map(|item| {
            let (plugin, index) = item.split_once(':').unzip();
            Choice {
                plugin: plugin.unwrap_or(item).to_owned(),
                index: index.map(str::to_owned),
            }
        })
        .collect();
    (!choices.is_empty()).then_some(choices)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_order_and_ignores_blanks() {
        let choices = parse(" b:1, a,,").unwrap();
        let seen: Vec<_> = choices
            .iter()
            .map(|choice| (choice.plugin.as_str(), choice.index.as_deref()))
            .collect();
        assert_eq!(seen, [("b", Some("1")), ("a", None)]);
        assert_eq!(parse(" , "), None);
    }
}
