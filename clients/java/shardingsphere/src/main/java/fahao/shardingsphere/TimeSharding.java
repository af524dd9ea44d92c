package fahao.shardingsphere;

import static java.util.stream.Collectors.toList;

import com.google.common.collect.Range;
import fahao.client.IdRange;
import fahao.client.Layout;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.Collection;
import java.util.Locale;
import java.util.Properties;
import org.apache.shardingsphere.sharding.api.sharding.standard.PreciseShardingValue;
import org.apache.shardingsphere.sharding.api.sharding.standard.RangeShardingValue;
import org.apache.shardingsphere.sharding.api.sharding.standard.StandardShardingAlgorithm;

/**
 * The sharding algorithm {@code FAHAO_TIME}, for a standard strategy on an ID's column. A row goes to the target whose
 * name ends in the year, month or day that its ID bears.
 */
public final class TimeSharding implements StandardShardingAlgorithm<Comparable<?>> {
    private Layout layout;
    /** Its texts have one width, and sort as their times do. */
    private DateTimeFormatter suffix;
    private int width;
    /** Every ID of the layout's life. Time rises with the ID inside it. */
    private IdRange life;

    /** For ShardingSphere's service loader. */
    public TimeSharding() {
    }

    @Override
    public String getType() {
        return "FAHAO_TIME";
    }

    @Override
    public void init(Properties props) {
        Settings settings = new Settings(getType(), props, "suffix|timezone");
        layout = settings.layout();
        life = settings.blaming("generator", () -> layout.range(Instant.EPOCH, Instant.parse("9999-01-01T00:00:00Z")));
        String pattern = settings.text("suffix");
        settings.require(pattern.matches("yyyy(_?MM(_?dd)?)?"), "suffix", "must be yyyy, yyyyMM or yyyyMMdd");
        // Never the machine's zone, or two machines could put one row in different tables.
        ZoneId zone = settings.blaming("timezone", () -> ZoneId.of(settings.text("timezone")));
        suffix = DateTimeFormatter.ofPattern(pattern, Locale.ROOT).withZone(zone);
        width = pattern.length();
    }

    /** Null if no target is of the ID's time. ShardingSphere fails a statement that is left with none. */
    @Override
    public String doSharding(Collection<String> targets, PreciseShardingValue<Comparable<?>> value) {
        String wanted = suffixOf(value.getColumnName(), value.getValue());
        return targets.stream().filter(target -> target.endsWith(wanted)).findFirst().orElse(null);
    }

    @Override
    public Collection<String> doSharding(Collection<String> targets, RangeShardingValue<Comparable<?>> value) {
        Range<Comparable<?>> range = value.getValueRange();
        String first = suffixOf(value.getColumnName(), range.hasLowerBound() ? range.lowerEndpoint() : life.min());
        String last = suffixOf(value.getColumnName(), range.hasUpperBound() ? range.upperEndpoint() : life.max());
        return targets.stream().filter(target -> {
            String own = target.substring(Math.max(0, target.length() - width));
            return own.compareTo(first) >= 0 && own.compareTo(last) <= 0;
        }).collect(toList());
    }

    private String suffixOf(String column, Object value) {
        long id = Math.max(life.min(), Math.min(life.max(), Settings.whole(column, value)));
        return suffix.format(layout.decode(id).time().get());
    }
}
