//! HTTP/1.1: plain requests directly, and the rest on bare hyper. To add a route, add it to `route` and to `answer`.

mod admin;
mod answer;
mod browser;
mod call;
mod compat;
mod console;
mod direct;
mod full;
mod headers;
mod ids;
mod query;
mod reply;
mod route;

pub(crate) use direct::serve;
pub(crate) use headers::bearer;
pub(crate) use reply::refusal;
