//! The client against real nodes in this process, and against one that lies.

mod calls;
mod failures;
mod grants;
mod issuing;
mod merging;
mod newer;
mod support;
