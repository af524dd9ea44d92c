//! Global transaction IDs, as MySQL and MariaDB print them.

use crate::remote::replicas::History;

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Reads MySQL's `UUID:1-5:7:TAG:1-2,…`. In `gtid_owned`, each number is followed by `#THREAD`.
pub fn mysql(set: &str) -> Option<History> {
    let is_name =
        |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let mut history = History::default();
    for item in items(set) {
        let mut parts = item.split(':');
        let uuid = parts.next().filter(is_name)?;
        let mut source = uuid.to_owned();
        for part in parts {
            if part.starts_with(|first: char| first.is_ascii_digit()) {
                let range = part.split('#').next()?;
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                history.add(&source, first.parse().ok()?, last.parse().ok()?);
            } else {
                source = format!("{uuid}:{}", Some(part).filter(is_name)?);
            }
        }
    }
    Some(history)
}

/// Prints what [`mysql`] read. It holds nothing that needs quoting.
pub fn print_mysql(history: &History) -> String {
    Vec::from_iter(history.ranges().map(|(source, first, last)| format!("{source}:{first}-{last}"))).join(",")
}

/// One of MariaDB's `DOMAIN-SERVER-NUMBER`.
#[derive(Clone, Copy)]
pub struct MariaDb {
    pub domain: u64,
    pub server: u64,
    pub number: u64,
}

/// Reads a list of MariaDB's.
pub fn mariadb(list: &str) -> Option<Vec<MariaDb>> {
    let gtid = |item: &str| {
        let mut parts = item.split('-').map(|part| part.parse().ok());
        Some(MariaDb { domain: parts.next()??, server: parts.next()??, number: parts.next()?? })
    };
    items(list).map(gtid).collect()
}

/// How far each domain has come. A replica commits a domain's transactions in order, even in parallel.
pub fn by_domain(gtids: &[MariaDb]) -> History {
    let mut history = History::default();
    gtids.iter().for_each(|gtid| history.add(gtid.domain.to_string(), 0, gtid.number));
    history
}

/// The last write of each server in each domain. An errant one shows here long after its domain has moved on.
pub fn by_server(gtids: &[MariaDb]) -> History {
    let mut history = History::default();
    gtids.iter().for_each(|gtid| history.add(format!("{}-{}", gtid.domain, gtid.server), 0, gtid.number));
    history
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_keep_their_gaps_and_tags_and_take_in_what_is_being_committed() {
        let set = mysql("a-1:6#12:9#13,a-1:1-5:7:tag:1-2,\nb:3").unwrap();
        assert_eq!(print_mysql(&set), "a-1:1-7,a-1:9-9,a-1:tag:1-2,b:3-3");
        assert_eq!(mysql(""), Some(History::default()));
        assert_eq!((mysql("a':1"), mysql("a:t':1"), mysql("a:1-x")), (None, None, None));
    }
}
