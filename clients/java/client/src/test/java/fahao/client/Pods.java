package fahao.client;

import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/**
 * 100 clients on a pool of 16 worker numbers, while one of three nodes after another is killed and clients come and go.
 * It is too long for every build, so only {@code test.sh BINARY pods} runs it.
 */
class Pods {
    private static final int CLIENTS = 100;
    private static final int KILLS = 12;
    private static final String SECRET = "a-long-secret-for-the-tests";

    private final AtomicBoolean isOver = new AtomicBoolean();
    private final AtomicLong borrowed = new AtomicLong();
    private final AtomicLong opened = new AtomicLong();

    @Test
    void noCallFailsAndNoIdRepeats() throws IOException {
        String toml = "tokens.pods = { secret = '" + SECRET + "' }\n"
                + "generators.order.layout = 'time:41 worker:4 sequence:8 gene:10'\n";
        try (Node first = new Node(toml);
                Node second = new Node("store = " + Json.quote(first.store()) + "\n" + toml);
                Node third = new Node("store = " + Json.quote(first.store()) + "\n" + toml)) {
            List<Node> nodes = Arrays.asList(first, second, third);
            List<CompletableFuture<long[]>> pods = Checks.spawn(CLIENTS, () -> pod(nodes));
            try {
                for (int kill = 0; kill < KILLS; kill++) {
                    BackOff.sleep(TimeUnit.SECONDS.toNanos(3));
                    nodes.get(kill % 3).kill();
                    BackOff.sleep(TimeUnit.SECONDS.toNanos(2));
                    nodes.get(kill % 3).start();
                }
            } finally {
                isOver.set(true);
            }
            // A call that failed is thrown here.
            List<long[]> drawn = Checks.join(pods);
            long[] all = drawn.stream().flatMapToLong(LongStream::of).sorted().toArray();
            Checks.assertRising(all);
            long fewest = drawn.stream().mapToLong(ids -> ids.length).min().getAsLong();
            assertTrue(fewest > 0 && borrowed.get() > 0 && borrowed.get() < all.length);
            System.out.printf("%d IDs, %d of them borrowed, from %d clients in %d pods (%d at least), over %d kills%n",
                    all.length, borrowed.get(), opened.get(), CLIENTS, fewest, KILLS);
        }
    }

    /** Every pod has the same gene, so that only worker, time and sequence keep them apart. */
    private long[] pod(List<Node> nodes) {
        IdRequest request = IdRequest.of().field("gene", 1);
        List<String> endpoints = nodes.stream().map(Node::address).collect(toList());
        Collections.shuffle(endpoints);
        LongStream.Builder ids = LongStream.builder();
        while (!isOver.get()) {
            try (Fahao fahao = Fahao.builder(String.join(",", endpoints)).token(SECRET).build()) {
                IdGenerator orders = fahao.generator("order");
                opened.incrementAndGet();
                for (int calls = ThreadLocalRandom.current().nextInt(100, 600); calls > 0 && !isOver.get(); calls--) {
                    LongStream.of(orders.nextLongs(10, request)).forEach(ids);
                    BackOff.sleep(TimeUnit.MILLISECONDS.toNanos(50));
                }
                borrowed.addAndGet(orders.status().issuedByServer());
            }
        }
        return ids.build().toArray();
    }
}
