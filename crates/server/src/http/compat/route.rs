use fahao_core::Result;

use super::{leaf, tinyid, vesta};
use crate::http::browser::Audience;
use crate::http::call::Call;
use crate::http::reply::Reply;

pub(in crate::http) enum Route<'a> {
    Leaf(leaf::Route<'a>),
    Tinyid(tinyid::Route),
    Vesta(vesta::Route),
}

impl<'a> Route<'a> {
    #[inline]
    pub fn find(path: &'a str) -> Option<Self> {
        let bare = path.strip_suffix('/').unwrap_or(path);
        (leaf::Route::find(path, bare).map(Self::Leaf))
            .or_else(|| tinyid::Route::find(bare).map(Self::Tinyid))
            .or_else(|| vesta::Route::find(bare).map(Self::Vesta))
    }

    #[inline]
    pub fn audience(&self) -> Audience {
        match self {
            Self::Leaf(leaf::Route::Cache | leaf::Route::Db) => Audience::Operators,
            _ => Audience::Programs,
        }
    }

    /// Whether the secret may come as the parameter `token`.
    #[inline]
    pub fn takes_token(&self) -> bool {
        matches!(self, Self::Tinyid(_))
    }

    #[inline]
    pub async fn answer(&self, call: &mut Call<'_>) -> Result<Reply> {
        match self {
            Self::Leaf(route) => route.answer(call).await,
            // Boxed, so that the future which hyper moves for every request stays small.
            Self::Tinyid(route) => Box::pin(route.answer(call)).await,
            Self::Vesta(route) => Box::pin(route.answer(call)).await,
        }
    }
}
