//! Hides the passwords in an address, whatever its form.

const HIDDEN: &str = "***";

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["pass", "pwd", "secret", "token"].iter().any(|word| name.contains(word))
}

/// Where the value of the first option that holds a secret begins.
pub(super) fn secret_at(text: &str) -> Option<usize> {
    text.match_indices('=').map(|(at, _)| at + 1).find(|&at| {
        let mut words =
            text[..at - 1].trim_end().rsplit(|char: char| !char.is_ascii_alphanumeric() && char != '_');
        words.next().is_some_and(is_secret)
    })
}

/// `address` with its passwords hidden, fit for a log. A malformed one loses more rather than less.
pub fn redact(address: &str) -> String {
    let text = address.trim();
    // A password may hold an unescaped `&` or space, so all that follows it goes too.
    let Some(cut) = secret_at(text) else { return hide_userinfo(text) };
    let shown = &text[..cut];
    match shown.split_once("://").and_then(|(_, rest)| rest.split_once(':')) {
        // What looked like an option may be the middle of the password before an `@`.
        Some((_, after)) if text[cut..].contains('@') && !shown.contains('@') => {
            format!("{}{HIDDEN}", &shown[..cut - after.len()])
        }
        _ => hide_userinfo(shown) + HIDDEN,
    }
}

/// As [`redact`], but a URL in fahao's own form keeps its other options, which tell one database from another.
pub(crate) fn redact_in_place(address: &str) -> String {
    if !address.contains("://") {
        return HIDDEN.into();
    }
    let is_native = super::native(address).is_ok_and(|url| url == address);
    let Some((base, query)) =
        address.split_once('?').filter(|(base, _)| is_native && secret_at(base).is_none())
    else {
        return redact(address);
    };
    let hide = |pair: &str| match pair.split_once('=') {
        Some((name, _)) if is_secret(name) => format!("{name}={HIDDEN}"),
        _ => pair.to_owned(),
    };
    hide_userinfo(&format!("{base}?{}", Vec::from_iter(query.split('&').map(hide)).join("&")))
}

/// Goes by the last `@`, since people leave `@`, `/` and `#` in passwords unescaped.
fn hide_userinfo(url: &str) -> String {
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+_".contains(&byte));
    let is_scheme = |text: &str| is_word(text.strip_prefix("jdbc:").unwrap_or(text));
    let start = url.find("://").filter(|&at| is_scheme(&url[..at])).map_or(0, |at| at + 3);
    let (scheme, mut shown) = (url[..start].to_ascii_lowercase(), url.to_owned());
    if let Some(end) = url.rfind('@').filter(|_| scheme != "sqlite://") {
        match url[start..end].find(':') {
            Some(colon) => shown.replace_range(start + colon + 1..end, HIDDEN),
            // Redis tools read a lone word there as the password.
            None if scheme.starts_with("redis") => shown.replace_range(start..end, HIDDEN),
            None => {}
        }
    }
    shown
}
