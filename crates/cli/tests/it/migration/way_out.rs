//! The way out of uid-generator's default layout.

use fahao_core::{Kind, MAX_ID};
use fahao_migrate::import::OldIds;

use super::assert_has;
use crate::support::{Node, fahao, run};

#[test]
fn no_proposal_can_meet_the_old_ids() {
    let now_ms = 1_800_000_000_000;
    let ends: Vec<u64> =
        (0..63).flat_map(|bit| [1 << bit, (1 << bit) + 1, MAX_ID - (1 << bit), MAX_ID >> bit]).collect();
    for &oldest in ends.iter().step_by(7) {
        for &newest in ends.iter().step_by(11).chain(&[MAX_ID]).filter(|&&newest| newest >= oldest) {
            let Ok(spec) = OldIds::new(oldest as i64, newest as i64).unwrap().way_out(now_ms) else {
                assert!(oldest < 1 << 48 && MAX_ID - newest < 1 << 48, "{oldest} to {newest} leaves room");
                continue;
            };
            let Kind::Snowflake(snowflake) = spec.kind else { panic!("not a snowflake") };
            let layout = &snowflake.layout;
            let (lowest, shift) = (layout.constants(), layout.time_shift());
            let highest = lowest | snowflake.last_tick << shift | ((1 << shift) - 1);
            assert!(highest < oldest || lowest > newest, "{layout} meets {oldest} to {newest}");
            assert!(
                layout.epoch_ms() < now_ms && layout.time_of(snowflake.last_tick) > now_ms + 365 * 86_400_000
            );
        }
    }
}

#[test]
fn the_way_out_is_explained_and_created() {
    let span = ["import", "baidu-ids", "--oldest", "180363646902239241", "--newest", "-9000000000000000000"];
    let proposal = run(&mut fahao(&span)).ok();
    assert_has(&proposal, "max = 180363646902239240");
    assert_has(&proposal, "It lasts 87.2 years");

    let node = Node::new().started();
    let create = |name| node.cli(&[&span[..], &["--name", name, "--apply"]].concat());
    create("default").fails(1, "could meet the old IDs");
    create("uid").ok();
    create("uid").fails(0, "Nothing to do");
    assert!(node.http().numbers("uid", 1)[0] < 180363646902239241);
}
