//! The manual's config file is real.

use fahao_server::Config;

#[test]
fn the_manual_s_example_is_valid() {
    let manual = include_str!("../../../../docs/configuration.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    Config::parse(example).unwrap().check().unwrap();
}
