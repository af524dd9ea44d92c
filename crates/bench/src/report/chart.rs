//! The ratios as bars on a logarithmic scale.

use super::Cells;

const WIDTH: f64 = 940.0;
const LINE: f64 = 19.0;
const TOP: f64 = 84.0;
const LABELS_END: f64 = 400.0;
const PIXELS_PER_DECADE: f64 = 128.0;
const SCALE: [f64; 7] = [0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0];
const STYLE: &str = "text{font:12px system-ui,sans-serif;fill:#1f2933}.faint{fill:#6b7785}\
    .bold{font-weight:600}.title{font-size:16px}.end{text-anchor:end}.middle{text-anchor:middle}\
    .met{fill:#1a8f7a}.missed{fill:#d9730d}.plain{fill:#9aa5b1}";

fn x_of(ratio: f64) -> f64 {
    (LABELS_END + 12.0 + (ratio.clamp(0.25, 300.0) / 0.25).log10() * PIXELS_PER_DECADE).round()
}

fn text(x: f64, y: f64, class: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x}\" y=\"{y}\" class=\"{class}\">{content}</text>\n")
}

fn bar(x: f64, y: f64, width: f64, class: &str) -> String {
    format!("<rect x=\"{x}\" y=\"{}\" width=\"{width}\" height=\"12\" class=\"{class}\"/>\n", y - 10.0)
}

fn rule(x: f64, from: f64, to: f64, colour: &str) -> String {
    format!("<path d=\"M{x} {from}V{to}\" stroke=\"{colour}\" stroke-width=\"1.5\"/>\n")
}

fn ratio_in(cell: &str) -> Option<f64> {
    cell.strip_suffix('x')?.parse().ok()
}

pub(super) fn draw(lines: &[Cells]) -> String {
    let (mut bars, mut y, mut last_group) = (String::new(), TOP, "");
    for [group, case, _, peer, ratio, target, result] in lines {
        let Some(end) = ratio_in(ratio).map(x_of) else { continue };
        y += LINE;
        if group != last_group {
            y += 8.0;
            bars += &text(16.0, y, "bold", group);
            last_group = group;
        }
        let (even, mark) = (x_of(1.0), ratio_in(target).map(x_of));
        bars += &text(LABELS_END, y, "end", case);
        bars += &bar(
            end.min(even),
            y,
            (end - even).abs().max(1.0),
            if result.is_empty() { "plain" } else { result },
        );
        bars.extend(mark.map(|mark| rule(mark, y - 12.0, y + 4.0, "#1f2933")));
        let peer = peer.rsplit_once(": ").map_or("", |(name, _)| name);
        bars += &text(end.max(even).max(mark.unwrap_or(0.0)) + 7.0, y, "", &format!("{ratio} {peer}"));
    }
    let height = y + 20.0;
    let mut frame = text(16.0, 28.0, "bold title", "fahao's speed, as a multiple of its peer's");
    for (x, class, label) in
        [(16.0, "met", "target met"), (116.0, "missed", "missed"), (196.0, "plain", "no target")]
    {
        frame += &(bar(x, 52.0, 12.0, class) + &text(x + 18.0, 52.0, "faint", label));
    }
    frame += &(rule(296.0, 40.0, 56.0, "#1f2933") + &text(304.0, 52.0, "faint", "target"));
    for step in SCALE {
        frame += &rule(x_of(step), TOP + 6.0, y + 8.0, if step == 1.0 { "#9aa5b1" } else { "#edf0f3" });
        frame += &text(x_of(step), TOP, "faint middle", &format!("{step}x"));
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\">\n<style>{STYLE}</style>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{frame}{bars}</svg>\n"
    )
}
