//! Fuzz targets for every parser in fahao. `scripts/fuzz.sh` runs them; the tests run their seeds.

mod state;
mod text;
mod wire;

/// Something to feed bytes to. It panics if they break it.
pub struct Target {
    /// Its name.
    pub name: &'static str,
    /// Runs one input.
    pub run: fn(&[u8]),
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every target.
pub const TARGETS: &[Target] = &[
    Target { name: "resp", run: text::resp, seeds: text::resp_seeds },
    Target { name: "layout", run: text::layout, seeds: text::layout_seeds },
    Target { name: "format", run: text::format, seeds: text::format_seeds },
    Target { name: "id", run: text::id, seeds: text::id_seeds },
    Target { name: "records", run: state::records, seeds: state::record_seeds },
    Target { name: "files", run: state::files, seeds: state::file_seeds },
    Target { name: "link", run: state::link, seeds: state::link_seeds },
    Target { name: "resp-node", run: wire::resp, seeds: wire::resp_seeds },
    Target { name: "http-node", run: wire::http, seeds: wire::http_seeds },
    Target { name: "grpc-node", run: wire::grpc, seeds: wire::grpc_seeds },
];

#[test]
fn every_target_takes_its_seeds_whole_and_cut_short() {
    for target in TARGETS {
        let seeds = (target.seeds)();
        assert!(!seeds.is_empty(), "{}", target.name);
        for seed in seeds {
            (target.run)(&seed);
            (target.run)(&seed[..seed.len() / 2]);
        }
    }
}
