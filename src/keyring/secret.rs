//! A secret in the configuration file.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, Error};
use serde_json::Value;

/// Written as a string, `{env: NAME}` or `{file: /path}`. Neither `Debug` nor an error shows it.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }

    fn read(written: &Value) -> Result<String, String> {
        const FORMS: &str = "a secret is a quoted string, {env: NAME} or {file: /absolute/path}";
        let source = written.as_object().filter(|map| map.len() == 1).and_then(|map| map.iter().next());
        match (written, source.map(|(key, value)| (key.as_str(), value.as_str()))) {
            (Value::String(text), _) => Ok(text.clone()),
            // Neither name is repeated: a secret is easily pasted there by mistake.
            (_, Some(("env", Some(name)))) => {
                std::env::var(name).map_err(|_| "the environment variable named here is not set".to_owned())
            }
            (_, Some(("file", Some(path)))) if Path::new(path).is_absolute() => {
                std::fs::read_to_string(path).map_err(|error| format!("cannot read the file named here: {error}"))
            }
            _ => Err(FORMS.to_owned()),
        }
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Self::read(&Value::deserialize(deserializer)?).map_err(D::Error::custom)?.trim() {
            "" => Err(D::Error::custom("the secret is empty")),
            text => Ok(Self(text.to_owned())),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}
