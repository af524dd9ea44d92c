package fahao.client;

import static fahao.client.Checks.assertFails;
import static fahao.client.Checks.assertRisingAndUnique;
import static fahao.client.Checks.await;
import static fahao.client.Checks.join;
import static fahao.client.Checks.spawn;
import static fahao.client.Checks.take;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoException.Kind;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class MergingTest {
    private static final String DENSE = "'kind':'sequence','order':'dense'";

    private final Node node = Node.shared();

    /** Holds back the reply to one call, and gives that call's future once the node has served it. */
    private static CompletableFuture<Long> holdOne(Relay relay, IdGenerator ids, CompletableFuture<?> release) {
        CompletableFuture<Void> served = new CompletableFuture<>();
        relay.onPost = (request, reply) -> {
            served.complete(null);
            release.join();
            return reply;
        };
        CompletableFuture<Long> held = ids.nextLongAsync();
        served.join();
        return held;
    }

    private static String outcome(CompletableFuture<?> call) {
        return call.handle((id, failure) -> id != null ? id.toString() : ((FahaoException) failure).kind().code())
                .join();
    }

    @Test
    void callersWhoWaitTogetherShareARequestAndThoseWhoLeftSpendNothing() throws IOException {
        try (Relay relay = new Relay(); Fahao fahao = relay.client().build()) {
            IdGenerator ids = fahao.generator(node.create(DENSE));
            CompletableFuture<Void> release = new CompletableFuture<>();
            CompletableFuture<Long> first = holdOne(relay, ids, release);
            ids.nextLongAsync().cancel(false);
            Thread.currentThread().interrupt();
            assertFails(Kind.INTERRUPTED, "interrupted", ids::nextLong);
            assertTrue(Thread.interrupted());
            List<CompletableFuture<Long>> rest =
                    IntStream.range(0, 2000).mapToObj(i -> ids.nextLongAsync()).collect(toList());
            CompletableFuture<String> keyed = ids.nextStringAsync(IdRequest.of().key("other"));
            assertFalse(first.isDone());
            release.complete(null);
            assertEquals(1, first.join());
            assertArrayEquals(LongStream.rangeClosed(2, 2001).toArray(),
                    rest.stream().mapToLong(CompletableFuture::join).toArray());
            assertEquals("1", keyed.join());
            assertEquals(3, relay.keys.size());
            assertEquals(3, ids.status().requests());
            assertEquals(2001, ids.current().getAsLong());
            assertEquals(1, ids.current(IdRequest.of().key("other")).getAsLong());
            assertFalse(ids.current(IdRequest.of().key("unused")).isPresent());
        }
    }

    @Test
    void aCallNeverGetsANumberBelowOneThatWasReturnedBeforeItBegan() {
        for (String order : Arrays.asList("strict", "dense")) {
            String name = node.create("'kind':'sequence','order':'" + order + "'");
            AtomicLong highest = new AtomicLong();
            AtomicLong turns = new AtomicLong();
            try (Fahao one = node.client().build(); Fahao other = node.client().build()) {
                long[] all = assertRisingAndUnique(join(spawn(16, () -> take(() -> {
                    long before = highest.get();
                    long id = (turns.incrementAndGet() % 2 == 0 ? one : other).generator(name).nextLong();
                    assertTrue(id > before, id + " came after " + before);
                    highest.accumulateAndGet(id, Math::max);
                    return id;
                }, 50))));
                assertEquals(800, all[799]);
            }
        }
    }

    @Test
    void theLastNumbersGoToTheFirstCallers() throws IOException {
        try (Relay relay = new Relay(); Fahao fahao = relay.client().build()) {
            IdGenerator ids = fahao.generator(node.create(DENSE + ",'max':4"));
            CompletableFuture<Void> release = new CompletableFuture<>();
            holdOne(relay, ids, release);
            List<CompletableFuture<Long>> rest =
                    IntStream.range(0, 5).mapToObj(i -> ids.nextLongAsync()).collect(toList());
            release.complete(null);
            assertEquals(Arrays.asList("2", "3", "4", "exhausted", "exhausted"),
                    rest.stream().map(MergingTest::outcome).collect(toList()));
        }
    }

    @Test
    void mergedCallersStayWithinTheirTokensRate() throws IOException {
        String toml = "tokens.app = { secret = 'a-long-secret-for-the-tests', rate = 200 }\n"
                + "generators.serial = { kind = 'sequence', order = 'dense' }";
        try (Node strict = new Node(toml); Fahao fahao = strict.client().token("a-long-secret-for-the-tests").build()) {
            IdGenerator ids = fahao.generator("serial");
            List<CompletableFuture<Long>> calls =
                    IntStream.range(0, 450).mapToObj(i -> ids.nextLongAsync()).collect(toList());
            assertArrayEquals(LongStream.rangeClosed(1, 450).toArray(),
                    calls.stream().mapToLong(CompletableFuture::join).toArray());
            assertFails(Kind.RATE_LIMITED, "fewer", () -> ids.nextLongs(201, IdRequest.of()));
        }
    }

    @Test
    void idempotencyKeysCanBeLeftOutButNotTheCallersOwn() throws IOException {
        try (Relay relay = new Relay(); Fahao fahao = relay.client().idempotencyKeys(false).build()) {
            IdGenerator ids = fahao.generator(node.create(DENSE));
            assertArrayEquals(new long[] {1, 2}, take(ids, 2));
            IdRequest own = IdRequest.of().idempotencyKey("own");
            assertEquals(3, ids.nextLong(own));
            assertEquals(3, ids.nextLongAsync(own).join());
            assertEquals(Arrays.asList("own", "own"), relay.keys);
        }
    }

    @Test
    void anAsynchronousCallFailsThroughItsFutureAndByItsDeadline() throws IOException {
        String dense = node.create(DENSE);
        String trend = node.create("'kind':'sequence'");
        try (Relay relay = new Relay(); Fahao fahao = relay.client().timeout(Duration.ofSeconds(2)).build()) {
            relay.onPost = (request, reply) -> null;
            List<CompletableFuture<Long>> calls = Arrays.asList(fahao.generator(dense).nextLongAsync(),
                    fahao.generator(trend).nextLongAsync(),
                    fahao.generator(trend).nextLongAsync(IdRequest.of().key("k")));
            assertEquals(Arrays.asList("unavailable", "unavailable", "invalid_request"),
                    calls.stream().map(MergingTest::outcome).collect(toList()));

            relay.onPost = (request, reply) -> reply;
            await(() -> !fahao.generator(trend).status().timeLeft().isZero());
            assertTrue(fahao.generator(trend).nextLongAsync().isDone());
            // What is chained to a future may call the client again.
            IdGenerator ids = fahao.generator(dense);
            assertEquals(1, ids.nextLongAsync().thenApply(id -> ids.nextLong() - id).join());
        }
    }
}
