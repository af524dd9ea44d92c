//! The routes of Leaf, tinyid and vesta. Like theirs, they take any method and ignore unknown parameters.

mod leaf;
mod route;
mod spring;
mod tinyid;
mod vesta;

pub(super) use route::Route;
pub(super) use spring::parameter;
