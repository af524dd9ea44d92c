//! The table of results: on the terminal, in the performance page, and as a chart.

mod chart;
mod row;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
#[cfg(feature = "full")]
pub use row::Pace;
pub use row::Row;

const HEADINGS: [&str; 7] = ["group", "case", "fahao", "peer", "ratio", "target", "result"];
const BEGIN: &str = "<!-- scripts/bench.sh writes this table -->\n";
const END: &str = "<!-- end of table -->";

/// One line of the table, under [`HEADINGS`].
type Cells = [String; 7];

#[derive(Default)]
pub struct Table(Vec<Cells>);

impl Table {
    pub fn add(&mut self, group: &str, rows: &[Row]) {
        self.0.extend(rows.iter().map(|row| row.cells(group)));
    }

    pub fn text(&self) -> String {
        let headings = HEADINGS.map(String::from);
        let lines = || std::iter::once(&headings).chain(&self.0);
        let widths: [usize; 7] =
            std::array::from_fn(|column| lines().map(|line| line[column].chars().count()).max().unwrap_or(0));
        let print = |line: &Cells| {
            let padded: String =
                line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            format!("{}\n", padded.trim_end())
        };
        lines().map(print).collect()
    }

    fn markdown(&self) -> String {
        let lines: String = self.0.iter().map(|line| format!("| {} |\n", line.join(" | "))).collect();
        format!("\n| {} |\n|---|---|--:|--:|--:|--:|---|\n{lines}\n", HEADINGS.join(" | "))
    }

    fn parse(markdown: &str) -> Self {
        let cells = |line: &str| {
            let inside = line.strip_prefix('|')?.strip_suffix('|')?;
            inside.split('|').map(|cell| cell.trim().to_owned()).collect::<Vec<_>>().try_into().ok()
        };
        Self(markdown.lines().filter_map(cells).skip(2).collect())
    }

    /// Adds the older table's groups that this one lacks, and puts all in `order`.
    fn fill_from(&mut self, mut older: Self, order: &[&str]) {
        older.0.retain(|old| order.contains(&&*old[0]) && !self.0.iter().any(|new| new[0] == old[0]));
        self.0.extend(older.0);
        self.0.sort_by_key(|line| order.iter().position(|group| *group == line[0]));
    }
}

/// Replaces the rows of `table`'s groups in the performance page, and redraws the chart.
pub fn record(docs: &Path, mut table: Table, order: &[&str]) -> Result<()> {
    let path = docs.join("performance.md");
    let page = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let parts = page.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.split_once(END)?)));
    let (before, (older, after)) = parts.context("performance.md has lost the comments around its table")?;
    table.fill_from(Table::parse(older), order);
    fs::write(path, [before, BEGIN, &table.markdown(), END, after].concat())?;
    Ok(fs::write(docs.join("performance.svg"), chart::draw(&table.0))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_replaces_only_its_own_groups() {
        let docs = tempfile::tempdir().unwrap();
        let page = docs.path().join("performance.md");
        fs::write(&page, format!("before\n{BEGIN}{END}\nafter\n")).unwrap();
        for (group, case) in [("b", "kept"), ("a", "old"), ("a", "new")] {
            let mut table = Table::default();
            table.add(group, &[Row::new(case, 1.0, "ns").beside("peer", 2.0)]);
            record(docs.path(), table, &["a", "b"]).unwrap();
        }
        let page = fs::read_to_string(page).unwrap();
        assert!(page.starts_with("before\n") && page.ends_with("\nafter\n"));
        assert_eq!(Table::parse(&page).0.iter().map(|line| &line[1]).collect::<Vec<_>>(), ["new", "kept"]);
        let chart = fs::read_to_string(docs.path().join("performance.svg")).unwrap();
        assert!(chart.contains(">kept<") && chart.contains(">new<") && !chart.contains(">old<"));
    }
}
