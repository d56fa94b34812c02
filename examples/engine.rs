//! A `cmd` engine in Rust: a byte tokenizer, whose ids are the bytes of the text.
//! It has no dependencies; in a real port, serde_json takes the place of `Json` and `quote`.
//!
//!     rustc -O examples/engine.rs -o engine && tokequiv show cmd:./engine --text hello

use std::io::{stdin, BufRead};
use std::iter::Peekable;
use std::str::Chars;

fn encode(text: &str) -> Vec<u8> {
    text.bytes().collect()
}

fn decode(ids: &[Json]) -> Result<String, std::num::ParseIntError> {
    let bytes: Vec<u8> = ids.iter().map(|id| id.text().parse()).collect::<Result<_, _>>()?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

// With no special tokens, `add_special`, `parse_special` and `skip_special` change nothing.
fn answer(request: &Json) -> String {
    let results: Vec<String> = match request.get("op").text() {
        "hello" => return r#"{"protocol": 1, "name": "example-rust", "version": "1.0"}"#.into(),
        "encode" => request.get("texts").items().iter().map(|t| format!("{:?}", encode(t.text()))).collect(),
        "decode" => (request.get("ids").items().iter())
            .map(|ids| match decode(ids.items()) {
                Ok(text) => quote(&text),
                Err(error) => format!(r#"{{"error": {}}}"#, quote(&error.to_string())),
            })
            .collect(),
        op => return format!(r#"{{"unsupported": {}}}"#, quote(&format!("no op {}", op))),
    };
    format!(r#"{{"results": [{}]}}"#, results.join(","))
}

fn main() {
    for line in stdin().lock().lines() {
        println!("{}", answer(&Json::parse(&mut line.unwrap().chars().peekable())));
    }
}

fn quote(text: &str) -> String {
    let escaped: String = text.encode_utf16().map(|unit| format!("\\u{:04x}", unit)).collect();
    format!("\"{}\"", escaped)
}

/// Just enough JSON for well-formed requests. An object is a list of keys and values in turn.
enum Json {
    Text(String),
    List(Vec<Json>),
}

impl Json {
    fn parse(input: &mut Peekable<Chars>) -> Json {
        match input.next().unwrap() {
            '"' => Json::Text(unescape(input)),
            '[' | '{' => {
                let mut items = Vec::new();
                loop {
                    while input.next_if(|c| " ,:".contains(*c)).is_some() {}
                    if input.next_if(|c| "]}".contains(*c)).is_some() {
                        return Json::List(items);
                    }
                    items.push(Json::parse(input));
                }
            }
            first => {
                let rest = std::iter::from_fn(|| input.next_if(|c| !" ,]}".contains(*c)));
                Json::Text(std::iter::once(first).chain(rest).collect())
            }
        }
    }

    fn text(&self) -> &str {
        if let Json::Text(text) = self { text } else { "" }
    }

    fn items(&self) -> &[Json] {
        if let Json::List(items) = self { items } else { &[] }
    }

    fn get(&self, key: &str) -> &Json {
        &self.items().chunks(2).find(|pair| pair[0].text() == key).unwrap()[1]
    }
}

/// Requests are ASCII: any other character comes as one \uXXXX, or as a surrogate pair of them.
fn unescape(input: &mut Peekable<Chars>) -> String {
    let mut units = Vec::new();
    loop {
        units.push(match input.next().unwrap() {
            '"' => return String::from_utf16_lossy(&units),
            '\\' => match input.next().unwrap() {
                'u' => u16::from_str_radix(&input.by_ref().take(4).collect::<String>(), 16).unwrap(),
                'b' => 8,
                't' => 9,
                'n' => 10,
                'f' => 12,
                'r' => 13,
                other => other as u16,
            },
            other => other as u16,
        });
    }
}
