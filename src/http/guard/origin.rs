//! Where a request comes from: which page, and which address.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::extract::ConnectInfo;
use axum::http::header::{HOST, ORIGIN, REFERER};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use ipnet::IpNet;

use crate::service::{Service, ServiceError};

/// Stops cross-site request forgery, by headers that a browser sets and a page cannot.
pub(super) fn require_own_page(parts: &Parts, service: &Service) -> Result<(), ServiceError> {
    let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
    let is_own = match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin",
        // Browsers send no `Sec-Fetch-Site` over plain HTTP, except to loopback.
        (None, Some(origin)) => {
            let host = header(HOST.as_str()).or(parts.uri.authority().map(|authority| authority.as_str()));
            origin == service.public_url.origin().ascii_serialization()
                || host.is_some_and(|host| origin == format!("{}://{host}", service.public_url.scheme()))
        }
        (None, None) => false,
    };
    let message = "this request did not come from one of this service's own pages";
    if is_own { Ok(()) } else { Err(ServiceError::Forbidden(message.to_owned())) }
}

/// The path of the page that holds the form.
pub(super) fn referring_page(headers: &HeaderMap) -> Option<String> {
    let referrer: Uri = headers.get(REFERER)?.to_str().ok()?.parse().ok()?;
    referrer.path_and_query().map(ToString::to_string)
}

pub(super) fn address(parts: &Parts, service: &Service) -> IpAddr {
    let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip());
    behind_proxies(peer, &parts.headers, &service.config.trusted_proxies)
}

/// Each proxy appends its peer. So the list is believed from its end, up to the first address that is no proxy of ours.
fn behind_proxies(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter();
    let mut hops = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')).rev().map(|hop| {
        let hop = str::from_utf8(hop).ok()?.trim();
        hop.parse().or_else(|_| hop.parse().map(|socket: SocketAddr| socket.ip())).ok()
    });
    let mut address = peer.to_canonical();
    while proxies.iter().any(|network| network.contains(&address))
        && let Some(Some(earlier)) = hops.next()
    {
        address = IpAddr::to_canonical(&earlier);
    }
    address
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwarded_addresses_are_believed_only_from_trusted_proxies() {
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        for (peer, lines, expected) in [
            ("192.0.2.1", &["198.51.100.7"][..], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("10.0.0.1", &["198.51.100.7, 192.0.2.1"], "192.0.2.1"),
            ("::ffff:10.0.0.1", &["198.51.100.7", "192.0.2.1:443, 10.0.0.2"], "192.0.2.1"),
            ("10.0.0.1", &["naïve, 2001:db8::1"], "2001:db8::1"),
            ("10.0.0.1", &["198.51.100.7, unknown"], "10.0.0.1"),
        ] {
            let name = axum::http::HeaderName::from_static("x-forwarded-for");
            let headers = lines
                .iter()
                .map(|line| (name.clone(), axum::http::HeaderValue::from_bytes(line.as_bytes()).unwrap()))
                .collect();
            assert_eq!(behind_proxies(peer.parse().unwrap(), &headers, &proxies).to_string(), expected, "{lines:?}");
        }
    }
}
