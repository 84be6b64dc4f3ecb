//! Reads settings that have a form of their own, such as durations and networks.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use ipnet::IpNet;
use serde::de::{Deserialize, Deserializer, Error};
use url::Url;

use crate::keyring::tls::ExtraRoots;
use crate::plan::parse_duration;

pub(super) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    const CENTURY: Duration = Duration::from_secs(100 * 366 * super::DAY);
    match parse_duration(&String::deserialize(deserializer)?) {
        Ok(duration) if !duration.is_zero() && duration <= CENTURY => Ok(duration),
        _ => Err(D::Error::custom("expected a duration above zero, such as 30s, 15m, 12h or 7d")),
    }
}

pub(super) fn some_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    duration(deserializer).map(Some)
}

pub(super) fn extra_roots(file: &Path) -> Result<ExtraRoots, String> {
    let pem = std::fs::read(file).map_err(|error| format!("cannot read the file named here: {error}"))?;
    ExtraRoots::from_pem(&pem).map_err(|error| error.to_string())
}

/// Bytes, written as in a container's resources.
pub(super) fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    const LEAST: f64 = 16.0 * 1024.0 * 1024.0;
    let text = String::deserialize(deserializer)?;
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "" => 1.0,
        "k" => 1e3,
        "M" => 1e6,
        "G" => 1e9,
        "Ki" => 1024.0,
        "Mi" => 1024_f64.powi(2),
        "Gi" => 1024_f64.powi(3),
        _ => 0.0,
    };
    let bytes = number.parse::<f64>().ok().map(|number| number * unit).filter(|bytes| (LEAST..1e15).contains(bytes));
    let expected = || D::Error::custom("expected an amount of at least 16Mi, such as 640Mi or 2Gi");
    bytes.map(|bytes| bytes as usize).ok_or_else(expected)
}

pub(super) fn public_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let is_origin = |url: &Url| url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization());
    match Url::parse(&String::deserialize(deserializer)?) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && is_origin(&url) => Ok(Some(url)),
        _ => Err(D::Error::custom("expected a URL without a path, such as https://kubeplan.example.com")),
    }
}

pub(super) fn networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    #[derive(serde::Deserialize)]
    #[serde(try_from = "String")]
    struct Network(IpNet);

    impl TryFrom<String> for Network {
        type Error = &'static str;

        fn try_from(text: String) -> Result<Self, Self::Error> {
            let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            network.map(Self).map_err(|_| "expected an address or a network, such as 10.0.0.0/8")
        }
    }
    Ok(Vec::<Network>::deserialize(deserializer)?.into_iter().map(|network| network.0).collect())
}
