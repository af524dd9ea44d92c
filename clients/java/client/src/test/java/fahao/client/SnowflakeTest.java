package fahao.client;

import static fahao.client.Checks.assertFails;
import static fahao.client.Checks.assertRising;
import static fahao.client.Checks.assertRisingAndUnique;
import static fahao.client.Checks.await;
import static fahao.client.Checks.join;
import static fahao.client.Checks.spawn;
import static fahao.client.Checks.take;
import static fahao.client.Checks.takeUntil;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoException.Kind;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class SnowflakeTest {
    /** With the epoch at 0, an ID shifted right by 6 is its time. Four IDs fill a tick. */
    private static final String NARROW = "'layout':'time:50 worker:4 sequence:2','epoch':0";

    private final Node node = Node.shared();

    private static long timeOf(IdGenerator ids, long id) {
        return ids.decode(id).time().get().toEpochMilli();
    }

    @Test
    void threadsClientsAndTheServerNeverMeet() {
        for (String layout : Arrays.asList("twitter", "time:41 sequence:12 worker:4 v:2=1", "worker:4 time:41 seq:9")) {
            String name = node.create("'layout':'" + layout + "'");
            try (Fahao one = node.client().build(); Fahao other = node.client().build()) {
                List<CompletableFuture<long[]>> threads = new ArrayList<>();
                threads.addAll(spawn(3, () -> take(one.generator(name), 100_000)));
                threads.addAll(spawn(1, () -> other.generator(name).nextLongs(100_000, IdRequest.of())));
                threads.addAll(spawn(1, () -> node.next(name, 5000)));
                assertEquals(405_000, assertRisingAndUnique(join(threads)).length);
            }
        }
    }

    @Test
    void quietIdsBearTheTrueTimeAndFillShardsEvenly() {
        try (Fahao fahao = node.client().build()) {
            IdGenerator ids = fahao.generator(node.create(""));
            int[] shards = new int[4];
            for (int i = 0; i < 200; i++) {
                long before = System.currentTimeMillis();
                long id = ids.getAsLong();
                long after = System.currentTimeMillis();
                assertTrue(before <= timeOf(ids, id) && timeOf(ids, id) <= after, ids.decode(id) + " at " + before);
                shards[(int) (id % shards.length)]++;
                await(() -> System.currentTimeMillis() > after);
            }
            assertTrue(Arrays.stream(shards).allMatch(count -> count >= 15), Arrays.toString(shards));
        }
    }

    @Test
    void callersFillTheirFields() {
        String name = node.create("'layout':'time:41 worker:6 sequence:8 type:4 gene:4'");
        try (Fahao fahao = node.client().build()) {
            IdGenerator ids = fahao.generator(name);
            IdRequest typed = IdRequest.of().field("type", 9);
            for (IdRequest request : Arrays.asList(typed.field("gene", 13), typed.field("gene.key", -3),
                    typed.field("gene.key", -3).idempotencyKey("once"))) {
                long[] batch = ids.nextLongs(1000, request);
                assertRising(batch);
                assertTrue(Arrays.stream(batch).allMatch(id -> (id & 0xff) == 0x9d));
                assertEquals(13, ids.decode(ids.nextString(typed.field("gene", 13))).fields().get("gene"));
            }
            assertFails(Kind.INVALID_REQUEST, "`type` is missing", ids::getAsLong);
            Checks.mapOf("`gene` is missing", typed, "0 to 15, not 16", typed.field("gene", 16),
                    "not -1", typed.field("gene", -1), "twice", typed.field("type.key", 1),
                    "[type, gene]", typed.field("worker", 1))
                    .forEach((words, bad) -> assertFails(Kind.INVALID_REQUEST, words, () -> ids.nextLong(bad)));
        }
    }

    @Test
    void aWrongClockBreaksNeitherOrderNorTimestamps() {
        AtomicLong wrongMs = new AtomicLong(-7_200_000);
        Clock clock = new Clock() {
            @Override
            long wallMs() {
                return super.wallMs() + wrongMs.get();
            }
        };
        try (Fahao fahao = node.client().clock(clock).build()) {
            IdGenerator ids = fahao.generator(node.create(""));
            LongStream.Builder all = LongStream.builder();
            for (long next : new long[] {0, -3000, 86_400_000, -3_600_000, 5000, 0, 0}) {
                long[] batch = take(ids, 20_000);
                Arrays.stream(batch).forEach(all);
                assertEquals(System.currentTimeMillis(), timeOf(ids, batch[batch.length - 1]), 30_000);
                wrongMs.set(next);
            }
            assertRising(all.build().toArray());
        }
    }

    @Test
    void fullTicksRunAheadNoFurtherThanMaxDrift() {
        for (long driftMs : new long[] {0, 100}) {
            try (Fahao fahao = node.client().build()) {
                IdGenerator ids = fahao.generator(node.create(NARROW + ",'max_drift':'" + driftMs + "ms'"));
                for (int i = 0; i < 1200; i++) {
                    long leadMs = (ids.getAsLong() >> 6) - System.currentTimeMillis();
                    assertTrue(leadMs <= driftMs, leadMs + " ms ahead");
                }
            }
        }
    }

    @Test
    void nothingIsStampedOutsideTheWindow() throws IOException {
        String name = node.create(NARROW + ",'max_drift':'1h'");
        try (Relay relay = new Relay(); Fahao fahao = relay.client().timeout(Duration.ofSeconds(3)).build()) {
            relay.onPost = (request, reply) -> relay.delivered.isEmpty() ? reply : null;
            long[] ids = takeUntil(Kind.UNAVAILABLE, fahao.generator(name));
            Json window = Json.parse(relay.delivered.get(0));
            assertRising(ids);
            assertTrue(ids[0] >> 6 >= window.number("from"));
            assertEquals((window.number("until") - 1) << 6 | window.number("worker") << 2 | 3, ids[ids.length - 1]);
        }
    }

    @Test
    void windowsAreExtendedAheadAndALostNumberIsReplaced() throws IOException {
        String name = node.create(NARROW + ",'outage_budget':'2s','workers':'0-7'");
        try (Relay relay = new Relay(); Fahao fahao = relay.client().build()) {
            IdGenerator ids = fahao.generator(name);
            await(() -> relay.delivered.size() >= 2);
            List<Long> untils =
                    relay.delivered.stream().map(reply -> Json.parse(reply).number("until")).collect(toList());
            assertTrue(untils.get(1) > untils.get(0));
            node.call("PUT", "/v1/generators/" + name, "{" + NARROW + ",'outage_budget':'2s','workers':'8-15'}");
            List<Long> seen = new ArrayList<>(Arrays.asList(0L));
            await(() -> seen.add(ids.getAsLong()) && (seen.get(seen.size() - 1) >> 2 & 15) >= 8);
            assertRising(seen.stream().mapToLong(id -> id).toArray());
        }
    }

    @Test
    void closingGivesBackTheTicksThatWereNotStamped() {
        String name = node.create(NARROW + ",'max_drift':'1m','workers':'0-1'");
        Fahao fahao = node.client().build();
        IdGenerator ids = fahao.generator(name);
        long last = take(ids, 200_000)[199_999];
        fahao.close();
        assertFails(Kind.CLOSED, "closed", ids::getAsLong);
        Json next = node.reserve(name, "{'action':'claim'}");
        assertEquals(last >> 2 & 15, next.number("worker"));
        assertEquals((last >> 6) + 1, next.number("from"));
    }

    @Test
    void aLayoutEndsAtItsLastTick() {
        long epoch = System.currentTimeMillis() - 1000;
        String name = node.create("'layout':'time:15 worker:2 sequence:1','max_drift':'1h','epoch':" + epoch);
        try (Fahao fahao = node.client().build()) {
            long[] ids = takeUntil(Kind.EXHAUSTED, fahao.generator(name));
            assertRising(ids);
            assertEquals(0x7fff, ids[ids.length - 1] >> 3);
        }
    }

    @Test
    void aMalformedWindowOrLayoutIsNotUsed() throws IOException {
        String name = node.create("");
        String[][] faults = {
            {"worker", "1024"}, {"worker", "-1"}, {"from", "2199023255551"}, {"until", "0"},
            {"until", "2199023255553"}, {"receipt", "null"}, {"now_ms", "9223372036854775807"},
            {"last_tick", "2199023255552"}, {"tick_ms", "0"}, {"shift", "21"}, {"bits", "60"}, {"role", "\"caller\""},
        };
        try (Relay relay = new Relay()) {
            for (String[] fault : faults) {
                relay.onPost = (request, reply) -> Relay.with(reply, fault[0], fault[1]);
                relay.onGet = relay.onPost;
                try (Fahao fahao = relay.client().build()) {
                    assertFails(Kind.BAD_REPLY, "not used", () -> fahao.generator(name).getAsLong());
                }
            }
        }
    }

    @Test
    void anExtensionOfAnotherWindowIsNotUsed() throws IOException {
        assertRefusesAfterTheFirstWindow("another window", first -> Relay.with(first, "worker", 15));
        assertRefusesAfterTheFirstWindow("another window", first -> Relay.with(first, "receipt", "\"other\""));
    }

    @Test
    void aWindowThatGoesBackStopsTheGenerator() throws IOException {
        assertRefusesAfterTheFirstWindow(
                "fahao recover", first -> Relay.with(first, "until", Json.parse(first).number("until") - 1));
        AtomicInteger replies = new AtomicInteger();
        assertRefusesAfterTheFirstWindow("fahao recover",
                first -> replies.getAndIncrement() == 0 ? first.replace("{", "{\"lost\":true,") : first);
    }

    private void assertRefusesAfterTheFirstWindow(String words, UnaryOperator<String> forge) throws IOException {
        String name = node.create(NARROW + ",'max_drift':'1h','workers':'0-7'");
        try (Relay relay = new Relay(); Fahao fahao = relay.client().build()) {
            relay.onPost = (request, reply) -> relay.delivered.isEmpty() ? reply : forge.apply(relay.delivered.get(0));
            IdGenerator ids = fahao.generator(name);
            long until = LongStream.of(takeUntil(Kind.BAD_REPLY, ids)).map(id -> (id >> 6) + 1).max().getAsLong();
            assertTrue(until <= Json.parse(relay.delivered.get(0)).number("until"));
            assertFails(Kind.BAD_REPLY, words, ids::getAsLong);
        }
    }
}
