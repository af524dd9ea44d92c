/// `url` with its passwords hidden, fit for a log. A malformed URL loses more rather than less.
pub fn redact(url: &str) -> String {
    let mut shown = url.trim().to_owned();
    // A password may hold an unescaped `&`, so all that follows it goes too.
    if let Some(at) = shown.to_ascii_lowercase().find("password=") {
        shown.replace_range(at + "password=".len().., "***");
    }
    let is_scheme = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
    let start = shown.find("://").filter(|&at| is_scheme(&shown[..at])).map_or(0, |at| at + 3);
    let scheme = shown[..start].to_ascii_lowercase();
    if let Some(end) = shown.rfind('@').filter(|_| scheme != "sqlite://") {
        match shown[start..end].find(':') {
            Some(colon) => shown.replace_range(start + colon + 1..end, "***"),
            // Redis users write a password alone in the place of the user.
            None if scheme.starts_with("redis") => shown.replace_range(start..end, "***"),
            None => {}
        }
    }
    shown
}
