//! Definitions that are valid, and probably not what their author meant.

use crate::format::Format;
use crate::layout::ROLE_NAMES;
use crate::{
    Kind, MAX_JS_INTEGER, Reason, Reset, Scramble, SnowflakeSpec, Spec, format_time, low_bits, reason,
};

const TEN_YEARS_MS: i64 = 3653 * 86_400_000;

/// As seconds, the years 1973 to 2286. As milliseconds, the first months of 1970.
const LIKE_SECONDS: std::ops::Range<i64> = 100_000_000..10_000_000_000;

impl Spec {
    /// What to tell whoever creates this generator at `now_ms`.
    pub fn warnings(&self, now_ms: i64) -> Vec<Reason> {
        let mut warnings = match &self.kind {
            Kind::Snowflake(snowflake) => snowflake.warnings(now_ms),
            _ => Vec::new(),
        };
        let is_divided = match &self.kind {
            Kind::Snowflake(snowflake) => snowflake.is_narrowed(),
            Kind::Sequence(sequence) => sequence.increment > 1 || sequence.start > 1,
            _ => false,
        };
        if is_divided && self.scramble != Scramble::Off && self.scramble_key_file.is_none() {
            warnings.push(reason!(
                own_scramble_key,
                [scramble_key_file],
                "it is scrambled with a key of its own, so `start`, `increment` and `workers` do not keep \
                 its IDs apart from those of another site or generator: if they are meant to, give both the \
                 same `scramble_key_file` before either issues"
            ));
        }
        let format = self.printing.format.as_deref();
        let zeros = format.map_or(0, |format| format.constant_zeros(self.printing.highest));
        if matches!(self.scramble, Scramble::Whole | Scramble::Key) && zeros > 0 {
            warnings.push(reason!(
                constant_zeros,
                [format],
                "the scrambled number always begins with {prefix}, since none is above {highest}: narrow it \
                 by {zeros}",
                prefix = "0".repeat(zeros),
                highest = self.printing.highest,
                zeros
            ));
        }
        if let Kind::Snowflake(snowflake) = &self.kind
            && self.scramble == Scramble::Whole
            && self.is_integer()
            && self.printing.highest > MAX_JS_INTEGER
            && snowflake.explain().javascript_safe
        {
            warnings.push(reason!(
                scramble_unsafe_in_javascript,
                [scramble, max],
                "the layout fits a JavaScript number, but scrambled IDs are spread up to `max`, and \
                 JavaScript would round them: set `max` to {safe}",
                safe = MAX_JS_INTEGER
            ));
        }
        let resets = self.definition.reset.is_some_and(|reset| reset != Reset::Never);
        if !self.is_zone_given && (resets || format.is_some_and(Format::has_date)) {
            warnings.push(reason!(
                zone_defaults_to_utc,
                [timezone],
                "with no `timezone`, its dates and periods follow UTC, and that cannot be changed later: \
                 give your zone, such as Asia/Shanghai, or UTC if that is meant"
            ));
        }
        warnings
    }

    /// What to tell whoever has edited `old` into this.
    pub fn warnings_after(&self, old: &Self) -> Vec<Reason> {
        let mut warnings = Vec::new();
        if let (Kind::Snowflake(was), Kind::Snowflake(now)) = (&old.kind, &self.kind)
            && !was.workers.covers(&now.workers)
        {
            warnings.push(reason!(
                workers_widened,
                [workers],
                "`workers` gains numbers: IDs repeat if another site or system uses any of them"
            ));
        }
        if old.scramble_key_file.is_none() && self.scramble_key_file.is_some() {
            warnings.push(reason!(
                key_leaves_store,
                [scramble_key_file],
                "the key leaves the store: put the file on every node, and keep a backup of it"
            ));
        }
        warnings
    }
}

impl SnowflakeSpec {
    /// Whether `workers` leaves out some of the layout's numbers.
    pub fn is_narrowed(&self) -> bool {
        self.workers.len() <= low_bits(self.layout.worker_bits())
    }

    fn warnings(&self, now_ms: i64) -> Vec<Reason> {
        let (epoch_ms, end_ms) = (self.layout.epoch_ms(), self.layout.time_of(self.last_tick));
        let (epoch, end, mut warnings) = (format_time(epoch_ms), format_time(end_ms), Vec::new());
        if LIKE_SECONDS.contains(&epoch_ms) {
            let meant = format_time(epoch_ms * 1000);
            warnings.push(reason!(
                epoch_like_seconds,
                [epoch],
                "`epoch` looks like seconds, and is read as milliseconds, which gives {epoch}: did you mean \
                 {meant}?",
                epoch,
                meant
            ));
        }
        if epoch_ms > now_ms {
            warnings.push(reason!(
                layout_not_begun,
                [epoch],
                "the layout has not begun, and issues nothing before its epoch, {epoch}",
                epoch
            ));
        }
        if end_ms.saturating_add_unsigned(self.layout.tick_ms()) <= now_ms {
            warnings.push(reason!(
                layout_already_ended,
                [layout, tick, epoch],
                "the layout ended at {end}, and can never issue: it needs more time bits or a longer `tick`",
                end
            ));
        } else if end_ms < now_ms + TEN_YEARS_MS {
            warnings.push(reason!(
                layout_ends_soon,
                [layout, tick, epoch],
                "the layout ends within ten years, at {end}, and cannot be lengthened once it has issued",
                end
            ));
        }
        for field in self.layout.caller_fields() {
            let is_near = |role: &&&str| strsim::osa_distance(&field.to_lowercase(), role) <= 1;
            if let Some(role) = ROLE_NAMES.iter().find(is_near) {
                warnings.push(reason!(
                    field_like_role,
                    [layout],
                    "`{field}` is a field that every caller must fill in: did you mean `{near}`?",
                    field,
                    near = role
                ));
            }
        }
        warnings
    }
}
