//! The `CALL` that a command stands for. What the user typed goes into it only as string literals.

use std::fmt;

use rowmark_table::quote_text;

#[derive(Clone)]
pub struct Call {
    procedure: &'static str,
    arguments: Vec<String>,
}

impl Call {
    pub fn new(procedure: &'static str, table: &str) -> Self {
        Self::without_table(procedure).text("table", Some(table))
    }

    pub fn without_table(procedure: &'static str) -> Self {
        Self { procedure, arguments: Vec::new() }
    }

    pub fn text(self, name: &str, text: Option<impl AsRef<str>>) -> Self {
        self.with(name, text.map(|text| quote_text(text.as_ref())))
    }

    pub fn flag(self, name: &str, is_set: bool) -> Self {
        self.with(name, is_set.then(|| "true".into()))
    }

    pub fn list(self, name: &str, texts: &[String]) -> Self {
        self.function(name, "array", texts.iter().map(String::as_str))
    }

    pub fn map(self, name: &str, pairs: &[(String, String)]) -> Self {
        self.function(name, "map", pairs.iter().flat_map(|(key, text)| [key.as_str(), text]))
    }

    fn function<'a>(
        self,
        name: &str,
        function: &str,
        texts: impl Iterator<Item = &'a str>,
    ) -> Self {
        let texts: Vec<_> = texts.map(quote_text).collect();
        self.with(name, (!texts.is_empty()).then(|| format!("{function}({})", texts.join(", "))))
    }

    fn with(mut self, name: &str, value: Option<String>) -> Self {
        self.arguments.extend(value.map(|value| format!("`{name}` => {value}")));
        self
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CALL system.{}({})", self.procedure, self.arguments.join(", "))
    }
}
