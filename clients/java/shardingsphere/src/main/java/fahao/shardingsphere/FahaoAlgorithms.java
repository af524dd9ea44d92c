package fahao.shardingsphere;

import fahao.client.Fahao;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;

/** Where the algorithms get their client, since ShardingSphere makes them itself. */
public final class FahaoAlgorithms {
    private static final AtomicReference<Fahao> GIVEN = new AtomicReference<>();
    /** The clients that algorithms have asked for by their properties. They last as long as the JVM. */
    private static final Map<List<String>, Fahao> BUILT = new ConcurrentHashMap<>();

    private FahaoAlgorithms() {
    }

    /**
     * Gives a client to the algorithms that are made from now on and have no {@code endpoints} of their own, until
     * the result is closed. The Spring Boot starter calls it.
     */
    public static AutoCloseable use(Fahao fahao) {
        GIVEN.set(fahao);
        return () -> GIVEN.compareAndSet(fahao, null);
    }

    static Fahao client(String endpoints, String token) {
        return endpoints == null ? GIVEN.get() : BUILT.computeIfAbsent(Arrays.asList(endpoints, token), key -> {
            Fahao fahao = Fahao.builder(endpoints).token(token).build();
            Runtime.getRuntime().addShutdownHook(new Thread(fahao::close));
            return fahao;
        });
    }
}
