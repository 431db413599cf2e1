//! Where the page listens, and whom it answers.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use constant_time_eq::constant_time_eq;

use super::http::{Reply, Request};
use crate::error::BadInput;
use crate::files;

const TOKEN_LENGTHS: std::ops::RangeInclusive<usize> = 16..=256;
const NEW_TOKEN: &str = "make one with `openssl rand -hex 16 > FILE`";

/// A bare port is on loopback.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_prefix("localhost:").parse::<u16>();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or(text.parse());
    address.map_err(|_| "give a port, as in 8080, or an address and a port, as in 0.0.0.0:8080")
}

pub struct Access {
    pub address: SocketAddr,
    token: Option<String>,
}

impl Access {
    pub fn new(address: SocketAddr, token_file: Option<&Path>) -> Result<Self, BadInput> {
        let token = token_file.map(read_token).transpose()?;
        if token.is_none() && !address.ip().is_loopback() {
            return Err(BadInput(format!(
                "--web {address} would show the camera to the network, so it needs a token: \
                 {NEW_TOKEN}, and add --web-token-file FILE"
            )));
        }
        Ok(Self { address, token })
    }

    pub(super) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// The token is in no cookie, so another site's page cannot have a browser send it. With no
    /// token, such a page gives itself away: by its `Origin`, or by its `Host` if it has pointed its
    /// own name at this machine.
    pub(super) fn check(&self, request: &Request) -> Result<(), Reply> {
        let host = request.header("host").unwrap_or_default();
        let is_ours = |origin: &str| origin.split_once("://").is_some_and(|(_, its)| its == host);
        if !request.header("origin").is_none_or(is_ours) {
            return Err(Reply::text(403, "another site's page may not ask"));
        }
        let Some(token) = &self.token else {
            let why = "without a token, this answers only to localhost or a loopback address";
            return if is_loopback(host) { Ok(()) } else { Err(Reply::text(403, why)) };
        };
        let bearer = request.header("authorization").and_then(|its| its.strip_prefix("Bearer "));
        let given = bearer.or(request.query().strip_prefix("token=")).unwrap_or_default();
        if constant_time_eq(given.as_bytes(), token.as_bytes()) {
            return Ok(());
        }
        Err(Reply::text(401, "give the token, as ?token=TOKEN or Authorization: Bearer TOKEN"))
    }
}

fn read_token(path: &Path) -> Result<String, BadInput> {
    let token = files::read_text(path)?.trim().to_owned();
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.~".contains(letter);
    if TOKEN_LENGTHS.contains(&token.len()) && token.chars().all(is_plain) {
        return Ok(token);
    }
    let (least, most) = TOKEN_LENGTHS.into_inner();
    let why = format!("a token is {least} to {most} letters, digits or any of -_.~: {NEW_TOKEN}");
    Err(BadInput::file(path, why))
}

/// On any port, since a tunnel may change that.
fn is_loopback(host: &str) -> bool {
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |(name, _)| name);
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_port_is_on_loopback_and_every_other_address_needs_a_token() {
        let open = |text| Access::new(parse_address(text).unwrap(), None).is_ok();
        assert_eq!(parse_address("8080").unwrap().to_string(), "127.0.0.1:8080");
        assert!(["8080", "localhost:80", "127.0.0.1:80", "[::1]:80"].into_iter().all(open));
        assert!(!["0.0.0.0:80", "[::]:80", "192.0.2.1:80"].into_iter().any(open));
        assert!(["", "robot:80", "0.0.0.0", "70000"].iter().all(|it| parse_address(it).is_err()));
    }

    #[test]
    fn only_names_that_cannot_be_pointed_elsewhere_count_as_loopback() {
        let ours = ["localhost", "LocalHost:9", "127.0.0.1:8080", "[::1]", "[::1]:8080"];
        assert!(ours.into_iter().all(is_loopback));
        let others = ["", "localhost.example", "127.0.0.1.example:80", "localhost:80.example"];
        assert!(!others.into_iter().any(is_loopback));
    }
}
