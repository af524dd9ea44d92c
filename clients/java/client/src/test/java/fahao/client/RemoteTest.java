package fahao.client;

import static fahao.client.Checks.assertFails;
import static fahao.client.Checks.take;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoException.Kind;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class RemoteTest {
    private final Node node = Node.shared();

    @Test
    void strictAndDenseNumbersAreNeverFetchedAhead() {
        try (Fahao one = node.client().build(); Fahao other = node.client().build()) {
            for (String order : Arrays.asList("strict", "dense")) {
                String name = node.create("'kind':'sequence','order':'" + order + "'");
                assertFalse(one.generator(name).isLocal());
                for (long n = 1; n <= 10; n++) {
                    assertEquals(n, (n % 2 == 0 ? one : other).generator(name).getAsLong());
                }
            }
        }
    }

    @Test
    void lostRepliesLeaveNoGapInADenseSequence() throws IOException {
        String name = node.create("'kind':'sequence','order':'dense'");
        AtomicInteger replies = new AtomicInteger();
        try (Relay relay = new Relay(); Fahao fahao = relay.client().build()) {
            relay.onPost = (request, reply) -> replies.incrementAndGet() % 3 == 0 ? reply : null;
            assertArrayEquals(new long[] {1, 2, 3, 4}, take(fahao.generator(name), 4));
            assertEquals(12, replies.get());
        }
    }

    @Test
    void whatANewerServerDefinesIsLeftToIt() throws IOException {
        String snowflake = node.create("");
        String sequence = node.create("'kind':'sequence'");
        String formatted = node.create("'format':'{date:%H}{n}'");
        String[][] changes = {
            {snowflake, "\"definition\":{", "\"definition\":{\"order\":\"strict\","},
            {snowflake, "\"role\":\"worker\"", "\"role\":\"site\""},
            {sequence, "\"definition\":{", "\"definition\":{\"unique\":\"period\","},
            {formatted, "{n}", "{n}{ean}"},
            {formatted, "\"UTC\"", "\"Mars/Olympus\""},
            {formatted, "\"UTC\"", "\"Asia/Shanghai\""},
            {sequence, "\"resets\":false", "\"resets\":true"},
            {sequence, "\"sequence\",", "\"ticket\","},
        };
        try (Relay relay = new Relay()) {
            for (String[] change : changes) {
                relay.onGet = (request, reply) ->
                        reply.contains(change[0]) ? reply.replace(change[1], change[2]) : reply;
                try (Fahao fahao = relay.client().build()) {
                    IdGenerator ids = fahao.generator(change[0]);
                    assertFalse(ids.isLocal(), change[2]);
                    assertNotEquals(ids.nextString(), ids.nextString());
                    assertEquals(2, ids.status().issuedByServer());
                    assertTrue(fahao.generator("default").isLocal());
                }
            }
        }
    }

    @Test
    void keysStayText() {
        try (Fahao fahao = node.client().build()) {
            IdGenerator ids = fahao.generator(node.create("'kind':'sequence','order':'dense'"));
            for (long round = 1; round <= 2; round++) {
                for (String key : Arrays.asList("a", "a&count=9", "a b", "a+b", "a%20b",
                        "发票/1#", "?", Checks.repeat("x", 256))) {
                    assertEquals(round, ids.nextLong(IdRequest.of().key(key)), key);
                }
            }
        }
        for (String key : Arrays.asList("", Checks.repeat("发", 86), "\uD800")) {
            assertFails(Kind.INVALID_REQUEST, "256 bytes", () -> IdRequest.of().key(key));
        }
        for (String key : Arrays.asList("", "a\r\nb: c", " a", "发", Checks.repeat("x", 257))) {
            assertFails(Kind.INVALID_REQUEST, "ASCII", () -> IdRequest.of().idempotencyKey(key));
        }
    }

    @Test
    void theCallersIdempotencyKeyRepeatsIdsEvenOfALocalGenerator() {
        IdRequest payment = IdRequest.of().idempotencyKey("payment 42");
        try (Fahao fahao = node.client().build()) {
            IdGenerator ids = fahao.generator(node.create(""));
            assertEquals(ids.nextLong(payment), ids.nextLong(payment));
            assertFails(Kind.IDEMPOTENCY_MISMATCH, "", () -> ids.nextLongs(2, payment));
        }
    }

    @Test
    void scrambledAndRandomIdsComeFromTheServer() {
        Fahao fahao = node.client().build();
        IdGenerator scrambled = fahao.generator(node.create("'kind':'sequence','scramble':true"));
        assertEquals(1, scrambled.decode(scrambled.getAsLong()).number().getAsLong());
        assertEquals(7, UUID.fromString(fahao.generator(node.create("'kind':'uuid'")).nextString()).version());
        assertEquals(26, fahao.generator(node.create("'kind':'ulid'")).nextString().length());
        fahao.close();
        assertFails(Kind.CLOSED, "closed", scrambled::getAsLong);
    }

    @Test
    void formatsArePrintedHereAndReadByTheServer() {
        try (Fahao fahao = node.client().build()) {
            IdGenerator tickets = fahao.generator(
                    node.create("'kind':'sequence','reset':'yearly','format':'票#{date:%Y}?{n:4}'"));
            Decoded ticket = tickets.decode(tickets.nextString());
            assertEquals("票#" + ticket.period().get() + "?0001", ticket.id());
            assertFails(Kind.INVALID_REQUEST, "call nextString", tickets::getAsLong);
            assertFails(Kind.INVALID_REQUEST, "call nextString", tickets::local);
            assertEquals(2, tickets.decode(tickets.nextString()).number().getAsLong());
            assertEquals(0, tickets.status().issuedByServer());

            IdGenerator orders = fahao.generator(
                    node.create("'format':'{date:%Y%m%d%H%M%S%3f}{tail}{luhn}','timezone':'Asia/Kolkata'"));
            Instant stamp = orders.decode(orders.nextString()).time().get();
            assertTrue(Duration.between(stamp, Instant.now()).abs().compareTo(Node.PATIENCE) < 0);
            assertEquals(0, orders.status().issuedByServer());
        }
    }

    @Test
    void aMalformedReplyIsNotAnId() throws IOException {
        String name = node.create("'kind':'sequence','order':'dense'");
        try (Relay relay = new Relay(); Fahao fahao = relay.client().build()) {
            for (String forged : Arrays.asList("OK", "{}", "{'ids':[]}", "{'ids':['1','2']}", "{'ids':['-1']}",
                    "{'ids':[null]}", "{'ids':['x']}")) {
                relay.onPost = (request, reply) -> forged.replace('\'', '"');
                assertFails(Kind.BAD_REPLY, "not used", fahao.generator(name)::getAsLong);
            }
        }
    }
}
