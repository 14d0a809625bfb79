//! The subscripts of a list item as the source writes it. Clang passes that text with `-g`.

/// One pair of brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subscript {
    /// Each number is `None` unless it is a literal.
    Index(Option<u64>),
    Section {
        length: Option<u64>,
        step: Option<u64>,
    },
}

/// The subscripts at the end of `text`, as the last two of `grids[k].cells[1:n][0:4:2]`.
pub(super) fn subscripts(text: &str) -> Vec<Subscript> {
    let (mut found, mut parts) = (Vec::new(), Vec::new());
    let (mut depth, mut open_conditionals) = (0, 0);
    for character in text.replace("::", "__").chars() {
        match (character, depth) {
            ('[', 0) => parts = vec![String::new()],
            (']', 1) if !parts.is_empty() => found.push(subscript(&std::mem::take(&mut parts))),
            (_, 0) => found.clear(),
            (':', 1) if open_conditionals == 0 && !parts.is_empty() => parts.push(String::new()),
            _ => parts
                .last_mut()
                .into_iter()
                .for_each(|it| it.push(character)),
        }
        match (character, depth) {
            ('[' | '(', _) => depth += 1,
            (']' | ')', _) => depth -= 1,
            ('?', 1) => open_conditionals += 1,
            (':', 1) if open_conditionals > 0 => open_conditionals -= 1,
            _ => {}
        }
    }
    found
}

fn subscript(parts: &[String]) -> Subscript {
    let literal = |part: &String| part.trim().trim_end_matches(['U', 'L']).parse().ok();
    match parts {
        [_, length, rest @ ..] => Subscript::Section {
            length: literal(length),
            step: match rest.first() {
                Some(step) if !step.trim().is_empty() => literal(step),
                _ => Some(1),
            },
        },
        _ => Subscript::Index(parts.first().and_then(literal)),
    }
}

#[cfg(test)]
mod tests {
    use super::Subscript::{Index, Section};
    use super::subscripts;

    #[test]
    fn reads_the_last_subscripts_whatever_their_expressions_hold() {
        let section = |length, step| Section { length, step };
        assert_eq!(subscripts("table"), []);
        assert_eq!(subscripts("rows[1:2].count"), []);
        assert_eq!(
            subscripts("grids[k].cells[1:n][0:4:2U]"),
            [section(None, Some(1)), section(Some(4), Some(2))]
        );
        assert_eq!(
            subscripts("(*p[3])[0][a ? b : c][:][at[1]:Grid::width:f(x ? 1 : 2)]"),
            [
                Index(Some(0)),
                Index(None),
                section(None, Some(1)),
                section(None, None)
            ]
        );
    }
}
