//! Access control. The token keeps out other users and sites; `Host` stops DNS rebinding, and `Origin` CSRF.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

/// With any port, so that an SSH tunnel works.
const LOOPBACK_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
const RESPONSE_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn check_request(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let mut response = match find_refusal(&request, &token) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in RESPONSE_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn find_refusal(request: &Request, token: &str) -> Option<&'static str> {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    if !host.parse::<Authority>().is_ok_and(|authority| LOOPBACK_HOSTS.contains(&authority.host())) {
        return Some("the Host header is not a loopback address");
    }
    if request.headers().get_all(header::ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Some("the Origin header is not this server's");
    }
    let first_segment = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !bool::from(first_segment.as_bytes().ct_eq(token.as_bytes())) {
        return Some("the token is missing or out of date; open the whole address that `seqdet label` printed");
    }
    None
}
