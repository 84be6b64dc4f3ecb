//! How every value gets into a page. `askama.toml` makes this the escaper of all templates.

use std::fmt::{self, Write};

use askama::filters::{Escaper, Html};

use crate::render::is_hidden;

/// Escapes markup, and spells out the characters that could hide or reorder text. Line breaks and tabs stay.
#[derive(Clone, Copy)]
pub struct Visible;

impl Escaper for Visible {
    fn write_escaped_str<W: Write>(&self, mut out: W, text: &str) -> fmt::Result {
        let is_spelled_out = |character: char| is_hidden(character) && !matches!(character, '\n' | '\t');
        for run in text.split_inclusive(is_spelled_out) {
            let mut characters = run.chars();
            match characters.next_back().filter(|last| is_spelled_out(*last)) {
                Some(hidden) => {
                    Html.write_escaped_str(&mut out, characters.as_str())?;
                    write!(out, "{}", hidden.escape_default())?;
                }
                None => Html.write_escaped_str(&mut out, run)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_hidden_characters_become_text() {
        let mut shown = String::new();
        Visible.write_escaped_str(&mut shown, "<a b='\u{202e}\u{1b}'>\té\r\n\0").unwrap();
        assert_eq!(shown, "&#60;a b=&#39;\\u{202e}\\u{1b}&#39;&#62;\té\\r\n\\u{0}");
    }

    #[test]
    fn no_template_goes_around_the_escaper() {
        let files = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/web/templates")).into_iter();
        let files: Vec<_> = files.map(Result::unwrap).filter(|file| file.file_type().is_file()).collect();
        assert!(files.len() > 10);
        let way_around = regex::Regex::new(r"\|\s*(safe|e|escape|linebreaks\w*|paragraphbreaks)\b").unwrap();
        for file in files {
            assert!(file.path().extension().is_some_and(|extension| extension == "html"), "{file:?}");
            assert!(!way_around.is_match(&std::fs::read_to_string(file.path()).unwrap()), "{file:?}");
        }
    }
}
