package fahao.shardingsphere;

import fahao.client.Layout;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.shardingsphere.sharding.api.sharding.complex.ComplexKeysShardingAlgorithm;
import org.apache.shardingsphere.sharding.api.sharding.complex.ComplexKeysShardingValue;

/**
 * The sharding algorithm {@code FAHAO_GENE}, for a complex strategy. An ID bears the low bits of a shard key, such as
 * a buyer, so either column finds the row's shard: {@code gene / stride % sharding-count}.
 */
public final class GeneSharding implements ComplexKeysShardingAlgorithm<Comparable<?>> {
    private static final Pattern SUFFIX = Pattern.compile("\\d{1,18}$");

    private Layout layout;
    private String field;
    private long geneMask;
    private long count;
    private long stride;
    /** The strategy's other columns are shard keys. */
    private List<String> idColumns;

    /** For ShardingSphere's service loader. */
    public GeneSharding() {
    }

    @Override
    public String getType() {
        return "FAHAO_GENE";
    }

    @Override
    public void init(Properties props) {
        Settings settings = new Settings(getType(), props, "field|id-columns|sharding-count|stride");
        layout = settings.layout();
        field = settings.values.getOrDefault("field", "gene");
        settings.require(layout.callerFields().contains(field), "field",
                "must be one of the layout's fields that a caller fills: " + layout.callerFields());
        geneMask = (1L << layout.bits(field)) - 1;
        idColumns = Arrays.asList(settings.text("id-columns").toLowerCase(Locale.ROOT).split("\\s*,\\s*"));
        count = settings.number("sharding-count", 1);
        stride = settings.values.containsKey("stride") ? settings.number("stride", 1) : 1;
        settings.require(count - 1 <= geneMask / stride, "sharding-count",
                "is more than the " + (geneMask / stride + 1) + " shards that `" + field + "` can tell apart");
    }

    @Override
    public Collection<String> doSharding(Collection<String> targets, ComplexKeysShardingValue<Comparable<?>> values) {
        Set<String> byEvery = new LinkedHashSet<>(targets);
        Set<String> byAny = new LinkedHashSet<>();
        values.getColumnNameAndShardingValuesMap().forEach((column, listed) -> {
            Set<String> found = listed.stream().map(value -> target(targets, shardOf(column, value)))
                    .collect(Collectors.toSet());
            byEvery.retainAll(found);
            byAny.addAll(found);
        });
        // If the columns disagree, a query finds nothing in either shard, and ShardingSphere refuses an insert.
        return byEvery.isEmpty() ? byAny : byEvery;
    }

    private long shardOf(String column, Object value) {
        long number = Settings.whole(column, value);
        boolean isId = idColumns.contains(column.toLowerCase(Locale.ROOT));
        return (isId ? layout.decode(number).fields().get(field) : number & geneMask) / stride % count;
    }

    private String target(Collection<String> targets, long shard) {
        for (String target : targets) {
            Matcher suffix = SUFFIX.matcher(target);
            if (suffix.find() && Long.parseLong(suffix.group()) == shard) {
                return target;
            }
        }
        throw new IllegalArgumentException(
                getType() + ": none of " + targets + " ends in " + shard + "; check `sharding-count`");
    }
}
