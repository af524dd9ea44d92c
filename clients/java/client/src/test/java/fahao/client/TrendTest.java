package fahao.client;

import static fahao.client.Checks.assertFails;
import static fahao.client.Checks.assertRisingAndUnique;
import static fahao.client.Checks.join;
import static fahao.client.Checks.spawn;
import static fahao.client.Checks.take;
import static fahao.client.Checks.takeUntil;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoException.Kind;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class TrendTest {
    private final Node node = Node.shared();

    @Test
    void threadsClientsAndTheServerShareOneCounter() {
        String name = node.create("'kind':'sequence','start':7,'increment':3");
        try (Fahao one = node.client().build(); Fahao other = node.client().build()) {
            List<CompletableFuture<long[]>> threads = new ArrayList<>();
            threads.addAll(spawn(3, () -> take(one.generator(name), 200_000)));
            threads.addAll(spawn(1, () -> other.generator(name).nextLongs(100_000, IdRequest.of())));
            threads.addAll(spawn(1, () -> node.next(name, 5000)));
            assertTrue(Arrays.stream(assertRisingAndUnique(join(threads))).allMatch(id -> id >= 7 && id % 3 == 1));
            assertTrue(one.generator(name).isLocal());
            assertSame(one.generator(name), one.generator(name));
        }
    }

    @Test
    void rangesGrowWithDemandAndLeaveNoGap() throws IOException {
        String name = node.create("'kind':'sequence','start':0");
        try (Relay relay = new Relay(); Fahao fahao = relay.client().build()) {
            assertArrayEquals(LongStream.range(0, 2_000_000).toArray(), take(fahao.generator(name), 2_000_000));
            assertEquals(1000, Json.parse(relay.delivered.get(0)).number("count"));
            assertTrue(relay.delivered.size() < 40, relay.delivered.size() + " ranges");
        }
    }

    @Test
    void closingGivesBackExactlyWhatNoThreadDrew() {
        String name = node.create("'kind':'sequence'");
        List<long[]> drawn = new ArrayList<>();
        for (int round = 0; round < 5; round++) {
            Fahao fahao = node.client().build();
            IdGenerator ids = fahao.generator(name);
            AtomicInteger calls = new AtomicInteger();
            drawn.addAll(join(spawn(3, () -> takeUntil(Kind.CLOSED, () -> {
                if (calls.incrementAndGet() == 50_000) {
                    fahao.close();
                }
                return ids.getAsLong();
            }))));
            assertFails(Kind.CLOSED, "closed", () -> fahao.generator(name));
        }
        long[] all = assertRisingAndUnique(drawn);
        assertEquals(all.length, all[all.length - 1]);
        assertEquals(all.length + 1, node.next(name, 1)[0]);
    }

    @Test
    void handlesNeverMeetEvenIfOneIsShared() {
        Fahao fahao = node.client().build();
        IdGenerator ids = fahao.generator(node.create("'kind':'sequence','increment':3"));
        LongSupplier leaked = ids.local();
        List<CompletableFuture<long[]>> threads = new ArrayList<>(spawn(2, () -> take(ids.local(), 500_000)));
        threads.addAll(spawn(2, () -> take(leaked, 500_000)));
        threads.add(CompletableFuture.completedFuture(take(leaked, 500_000)));
        assertTrue(Arrays.stream(assertRisingAndUnique(join(threads))).allMatch(id -> id % 3 == 1));
        fahao.close();
        assertFails(Kind.CLOSED, "closed", leaked::getAsLong);
    }

    @Test
    void anotherSitesRangeMayLieLowerUnlessItCouldShareANumber() {
        Ranges ranges = new Ranges();
        long[][] firstCountStepAndVerdict = {
            {1, 100, 1, 1}, {100, 5, 2, 0}, {101, 500, 2, 1}, {102, 10, 2, 1}, {120, 10, 2, 0}, {122, 10, 4, 1},
            {124, 10, 4, 1}, {158, 1, 4, 0}, {1099, 1, 4, 0}, {200, 1, 1, 0}, {200, 1, 2, 1}, {1101, 1, 2, 1},
        };
        for (long[] row : firstCountStepAndVerdict) {
            assertEquals(row[3] == 1, ranges.add(new Run(row[0], row[1], row[2]), "", 1), Arrays.toString(row));
        }
    }

    @Test
    void aCounterEndsAtItsLimit() {
        for (long max : new long[] {30, Long.MAX_VALUE}) {
            String name = node.create("'kind':'sequence','increment':2,'start':'" + (max - 20) + "','max':" + max);
            try (Fahao fahao = node.client().build()) {
                assertArrayEquals(LongStream.rangeClosed(0, 10).map(i -> max - 20 + 2 * i).toArray(),
                        takeUntil(Kind.EXHAUSTED, fahao.generator(name)));
            }
        }
    }

    @Test
    void anOutageIsServedFromStockAndThenFailsUntilItEnds() throws IOException {
        String name = node.create("'kind':'sequence'");
        try (Relay relay = new Relay(); Fahao fahao = relay.client().timeout(Duration.ofSeconds(3)).build()) {
            relay.onPost = (request, reply) -> relay.delivered.isEmpty() ? reply : null;
            IdGenerator ids = fahao.generator(name);
            assertArrayEquals(LongStream.rangeClosed(1, 1000).toArray(), takeUntil(Kind.UNAVAILABLE, ids));
            assertFails(Kind.UNAVAILABLE, "no node", ids::checkReady);
            assertEquals(1000, ids.status().issuedHere());
            relay.onPost = (request, reply) -> reply;
            assertTrue(ids.getAsLong() > 1000);
        }
    }

    @Test
    void aMalformedRangeIsNotUsed() throws IOException {
        String name = node.create("'kind':'sequence','start':10,'increment':5,'max':1000000000");
        String[][] faults = {
            {"first", "5"}, {"first", "11"}, {"first", "-10"}, {"first", "1000000000"}, {"first", "null"},
            {"first", "\"18446744073709551615\""}, {"count", "0"}, {"count", "1001"}, {"count", "1.5"},
            {"increment", "0"}, {"increment", "7"}, {"increment", "9223372036854775805"}, {"receipt", "[]"},
        };
        try (Relay relay = new Relay()) {
            for (String[] fault : faults) {
                relay.onPost = (request, reply) -> Relay.with(reply, fault[0], fault[1]);
                try (Fahao fahao = relay.client().build()) {
                    assertFails(Kind.BAD_REPLY, "not used", () -> fahao.generator(name).getAsLong());
                }
            }
        }
    }

    @Test
    void anOverlappingRangeStopsTheGeneratorForGood() throws IOException {
        String name = node.create("'kind':'sequence'");
        try (Relay relay = new Relay(); Fahao fahao = relay.client().build()) {
            relay.onPost = (request, reply) -> relay.delivered.size() == 1 ? Relay.with(reply, "first", 1000) : reply;
            IdGenerator ids = fahao.generator(name);
            assertTrue(Arrays.stream(takeUntil(Kind.BAD_REPLY, ids)).allMatch(id -> id <= 1000));
            assertFalse(assertFails(Kind.BAD_REPLY, "fahao recover", ids::getAsLong).isRetryable());
            assertEquals(2, relay.delivered.size());
        }
    }

    @Test
    void refusesWhatASequenceDoesNotTake() {
        try (Fahao fahao = node.client().build()) {
            IdGenerator ids = fahao.generator(node.create("'kind':'sequence'"));
            assertFails(Kind.INVALID_REQUEST, "no key", () -> ids.nextLong(IdRequest.of().key("k")));
            assertFails(Kind.INVALID_REQUEST, "no fields", () -> ids.nextLong(IdRequest.of().field("a", 1)));
            assertFails(Kind.INVALID_REQUEST, "1 to 100000", () -> ids.nextLongs(0, IdRequest.of()));
            assertFails(Kind.INVALID_REQUEST, "1 to 100000", () -> ids.nextStrings(100_001, IdRequest.of()));
            assertEquals("1", ids.nextString());
            assertEquals(1, ids.decode(1).number().getAsLong());
        }
    }
}
