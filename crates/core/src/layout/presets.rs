//! The layouts of other generators, by name.

use std::sync::LazyLock;

use super::Layout;
use crate::Decoded;
use crate::time::DAY_MS;

pub(super) struct Preset {
    pub name: &'static str,
    pub fields: &'static str,
    pub epoch_ms: i64,
    pub tick_ms: u64,
}

impl Preset {
    /// Whether that system's own decoder lists the raw time among the fields.
    pub fn lists_ticks(&self) -> bool {
        self.name.starts_with("vesta") || self.name.starts_with("sonyflake")
    }
}

pub(super) const TWITTER_EPOCH: i64 = 1_288_834_974_657;
const VESTA_EPOCH: i64 = 1_420_041_600_000;
const COSID_EPOCH: i64 = 1_577_203_200_000;

const fn preset(name: &'static str, fields: &'static str, epoch_ms: i64, tick_ms: u64) -> Preset {
    Preset { name, fields, epoch_ms, tick_ms }
}

// Vesta never issues genMethod 3 by default, so these IDs cannot meet those of a running vesta.
#[rustfmt::skip]
pub(super) const PRESETS: &[Preset] = &[
    preset("twitter", "time:41 datacenter:5 worker:5 sequence:12", TWITTER_EPOCH, 1),
    preset("js53", "time:41 worker:5 sequence:7", TWITTER_EPOCH, 1),
    preset("leaf", "time:41 worker:10 sequence:12", TWITTER_EPOCH, 1),
    preset("bwmarrin", "time:41 node:10 sequence:12", TWITTER_EPOCH, 1),
    preset("ecp-snowflake", "time:41 datacenter:5 worker:5 sequence:12", 1_514_131_200_000, 1),
    preset("baidu", "time:28 worker:22 sequence:13", 1_463_673_600_000, 1000),
    preset("baidu-29-21-13", "time:29 worker:21 sequence:13", 1_474_300_800_000, 1000),
    preset("vesta-max-peak", "version:1=0 type:1=0 genMethod:2=3 time:30 seq:20 machine:10", VESTA_EPOCH, 1000),
    preset("vesta-min-granularity", "version:1=0 type:1=1 genMethod:2=3 time:40 seq:10 machine:10", VESTA_EPOCH, 1),
    preset("vesta-2015-max-peak", "version:1=0 type:1=0 genMethod:2=3 machine:10 time:30 seq:20", VESTA_EPOCH, 1000),
    preset("vesta-2015-min-granularity", "version:1=0 type:1=1 genMethod:2=3 machine:10 time:40 seq:10", VESTA_EPOCH, 1),
    preset("shardingsphere", "time:41 worker:10 sequence:12", 1_477_929_600_000, 1),
    preset("shardingsphere-utc", "time:41 worker:10 sequence:12", 1_477_958_400_000, 1),
    preset("cosid", "time:41 machine:10 sequence:12", COSID_EPOCH, 1),
    preset("cosid-second", "time:31 machine:10 sequence:22", COSID_EPOCH, 1000),
    preset("cosid-js-ms", "time:41 machine:3 sequence:9", COSID_EPOCH, 1),
    preset("cosid-js-second", "time:31 machine:3 sequence:19", COSID_EPOCH, 1000),
    preset("sonyflake", "time:39 sequence:8 machine:16", 1_409_529_600_000, 10),
    preset("sonyflake-v2", "time:39 sequence:8 machine:16", 1_735_689_600_000, 10),
    preset("yitter", "time:51 worker:6 sequence:6", 1_582_136_402_000, 1),
    preset("discord", "time:42 worker:5 process:5=0 sequence:12", 1_420_070_400_000, 1),
    preset("tso", "time:46 sequence:18", 0, 1),
    preset("mastodon", "time:48 sequence:16", 0, 1),
    preset("instagram", "time:41 shard:13 sequence:10", 1_314_220_021_721, 1),
];

/// The name of every preset layout.
pub fn preset_names() -> Vec<&'static str> {
    PRESETS.iter().map(|preset| preset.name).collect()
}

/// The presets under which `id` was made between a day after their epoch and a day after `now_ms`,
/// each with what it then means.
pub fn plausible_presets(id: u64, now_ms: i64) -> Vec<(&'static str, Decoded)> {
    static LAYOUTS: LazyLock<Vec<(&str, Layout)>> = LazyLock::new(|| {
        let parse = |preset: &Preset| Layout::parse(preset.name, None, None).expect("presets are valid");
        PRESETS.iter().map(|preset| (preset.name, parse(preset))).collect()
    });
    let plausible = |layout: &Layout| {
        let unix_ms = layout.time_of(layout.tick_of(id));
        // Vesta's `type` bit says which of its layouts an ID is in.
        let type_agrees =
            layout.field("type").is_none_or(|field| field.read(id) == field.read(layout.constants()));
        // Some layouts count from 1970, but no such ID is older than Twitter's.
        type_agrees
            && (layout.epoch_ms().max(TWITTER_EPOCH) + DAY_MS..=now_ms.saturating_add(DAY_MS))
                .contains(&unix_ms)
    };
    LAYOUTS
        .iter()
        .filter(|(_, layout)| plausible(layout))
        .map(|(name, layout)| (*name, layout.decode(id)))
        .collect()
}
