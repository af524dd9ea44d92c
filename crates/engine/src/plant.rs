//! Marks the safety rules, so that the simulation can take each out in turn and show that it notices.

/// `rule!("name", right, wrong)` is `right`. Only in a build with `--cfg fahao_plant`, and while `FAHAO_PLANT`
/// lists the name, is it `wrong`. Without a third part, `wrong` is nothing: `false`, `None`, zero or `()`.
macro_rules! rule {
    ($name:literal, $right:expr) => {
        rule!($name, $right, Default::default())
    };
    ($name:literal, $right:expr, $wrong:expr) => {
        if $crate::plant::is_planted($name) { $wrong } else { $right }
    };
}

/// Whether the named rule has been taken out.
#[inline(always)]
pub fn is_planted(name: &str) -> bool {
    static NAMES: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("FAHAO_PLANT").unwrap_or_default());
    cfg!(fahao_plant) && NAMES.split(',').any(|planted| planted == name)
}
