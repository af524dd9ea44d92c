package fahao.shardingsphere;

import static java.util.stream.Collectors.toList;

import fahao.client.FahaoId;
import fahao.client.IdGenerator;
import fahao.client.IdRequest;
import java.util.Collection;
import java.util.Properties;
import java.util.stream.LongStream;
import org.apache.shardingsphere.infra.algorithm.core.context.AlgorithmSQLContext;
import org.apache.shardingsphere.infra.algorithm.keygen.core.KeyGenerateAlgorithm;

/**
 * The key generator {@code FAHAO}. It never sees the row, so a layout's fields can only be constants, given as
 * {@code field.NAME}. For a gene, mark the entity with {@link FahaoId} instead.
 */
public final class FahaoKeyGenerator implements KeyGenerateAlgorithm {
    private static final String FIELD = "field.";

    private IdGenerator generator;
    private IdRequest request = IdRequest.of();

    /** For ShardingSphere's service loader. */
    public FahaoKeyGenerator() {
    }

    @Override
    public String getType() {
        return "FAHAO";
    }

    @Override
    public void init(Properties props) {
        Settings settings = new Settings(getType(), props, "field\\..+");
        generator = settings.generator();
        settings.values.keySet().stream().filter(name -> name.startsWith(FIELD))
                .forEach(name -> request = request.field(name.substring(FIELD.length()), settings.number(name, 0)));
        settings.blaming(FIELD + "NAME", () -> {
            generator.check(request);
            return null;
        });
    }

    @Override
    public Collection<? extends Comparable<?>> generateKeys(AlgorithmSQLContext context, int count) {
        return generator.isInteger() ? LongStream.of(generator.nextLongs(count, request)).boxed().collect(toList())
                : generator.nextStrings(count, request);
    }

    @Override
    public boolean isSupportAutoIncrement() {
        return generator.isInteger();
    }
}
