use std::borrow::Cow;

use hyper::Method;

use super::browser::Audience;
use super::compat;
use super::console::File;
use super::query::text;

type Name<'a> = Cow<'a, str>;

pub(super) enum Route<'a> {
    Ids(Name<'a>),
    Decode(Name<'a>, Cow<'a, str>),
    Identify(Cow<'a, str>),
    Current(Name<'a>),
    Keys(Name<'a>),
    Explain(Name<'a>),
    Range(Name<'a>),
    Compose(Name<'a>),
    Terms(Name<'a>),
    Reserve(Name<'a>),
    List,
    Describe(Name<'a>),
    Define(Name<'a>),
    Edit(Name<'a>),
    Plan(Name<'a>),
    PlanEdit(Name<'a>),
    Counter(Name<'a>),
    Delete(Name<'a>),
    Advance(Name<'a>),
    Detach(Name<'a>),
    Lift(Name<'a>),
    Preview,
    Status,
    Cluster,
    Caller,
    Recover,
    PlanRecovery,
    Upgrade,
    Excuse,
    Metrics,
    OpenApi,
    Health,
    Ready,
    Console(&'static File),
    Compat(compat::Route<'a>),
}

const READ: &str = "GET, HEAD";
const POST: &str = "POST";

impl<'a> Route<'a> {
    /// The error lists the methods that the path takes, if it is a route's.
    #[inline]
    pub fn find(method: &Method, path: &'a str) -> Result<Self, Option<&'static str>> {
        let (route, allowed) = if let Some(rest) = path.strip_prefix("/v1/ids/") {
            match rest.split_once('/') {
                None => (Self::Ids(text(rest)), "GET, POST, HEAD"),
                Some((name, id)) => (Self::Decode(text(name), text(id)), READ),
            }
        } else if let Some(rest) = path.strip_prefix("/v1/generators/") {
            Self::of_generator(method, rest).ok_or(None)?
        } else if let Some(id) = path.strip_prefix("/v1/decode/") {
            (Self::Identify(text(id)), READ)
        } else if let Some(route) = compat::Route::find(path) {
            return Ok(Self::Compat(route));
        } else {
            match path {
                "/v1/generators" => (Self::List, READ),
                "/v1/preview" => (Self::Preview, POST),
                "/v1/status" => (Self::Status, READ),
                "/v1/cluster" => (Self::Cluster, READ),
                "/v1/caller" => (Self::Caller, READ),
                "/v1/recover" => (Self::Recover, POST),
                "/v1/recover/plan" => (Self::PlanRecovery, READ),
                "/v1/upgrade" => (Self::Upgrade, POST),
                "/v1/excuse" => (Self::Excuse, POST),
                "/metrics" => (Self::Metrics, READ),
                "/openapi.json" => (Self::OpenApi, READ),
                "/healthz" => (Self::Health, READ),
                "/readyz" => (Self::Ready, READ),
                _ => (Self::Console(File::at(path).ok_or(None)?), READ),
            }
        };
        let is_allowed = allowed.split(',').any(|one| one.trim_ascii_start() == method.as_str());
        if is_allowed { Ok(route) } else { Err(Some(allowed)) }
    }

    fn of_generator(method: &Method, rest: &'a str) -> Option<(Self, &'static str)> {
        let Some((name, action)) = rest.split_once('/') else {
            let route = match *method {
                Method::PUT => Self::Define,
                Method::PATCH => Self::Edit,
                Method::DELETE => Self::Delete,
                _ => Self::Describe,
            };
            return Some((route(text(rest)), "GET, HEAD, PUT, PATCH, DELETE"));
        };
        let name = text(name);
        Some(match action {
            "current" => (Self::Current(name), READ),
            "counter" => (Self::Counter(name), READ),
            "keys" => (Self::Keys(name), READ),
            "explain" => (Self::Explain(name), READ),
            "range" => (Self::Range(name), READ),
            "compose" => (Self::Compose(name), READ),
            "reserve" if method == Method::POST => (Self::Reserve(name), POST),
            "reserve" => (Self::Terms(name), "GET, HEAD, POST"),
            // Not a parameter of `PUT`, which an older node would ignore, and make the change.
            "plan" if method == Method::PATCH => (Self::PlanEdit(name), "POST, PATCH"),
            "plan" => (Self::Plan(name), "POST, PATCH"),
            "advance" => (Self::Advance(name), POST),
            "detach" => (Self::Detach(name), POST),
            "lift" => (Self::Lift(name), POST),
            _ => return None,
        })
    }

    #[inline]
    pub fn audience(&self) -> Audience {
        match self {
            Self::Health | Self::Ready | Self::Console(_) => Audience::Anyone,
            Self::Ids(_) | Self::Decode(..) | Self::Current(_) | Self::Range(_) | Self::Compose(_) => {
                Audience::Programs
            }
            Self::Identify(_) | Self::Explain(_) | Self::Metrics | Self::OpenApi => Audience::Programs,
            Self::Terms(_) | Self::Reserve(_) => Audience::Programs,
            Self::Compat(route) => route.audience(),
            _ => Audience::Operators,
        }
    }
}
