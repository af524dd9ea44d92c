package fahao.client;

import static fahao.client.Checks.assertFails;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoException.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class LayoutTest {
    private static Layout layout(String fields) {
        return Layout.of(fields, Instant.EPOCH, Duration.ofMillis(1));
    }

    @Test
    void decodesTheSharedVectors() throws IOException {
        List<String> lines = Files.readAllLines(Paths.get("../../../crates/core/tests/vectors.tsv"));
        assertTrue(lines.size() > 80);
        for (String line : lines.subList(1, lines.size())) {
            String[] columns = line.split("\t");
            Decoded decoded = Layout.preset(columns[0]).decode(Long.parseUnsignedLong(columns[1]));
            assertEquals(Long.parseLong(columns[2]), decoded.time().get().toEpochMilli(), line);
            assertEquals(columns[3],
                    decoded.fields().entrySet().stream().map(Object::toString).collect(Collectors.joining(";")));
        }
    }

    @Test
    void presetsAreTheDocumentedOnes() throws IOException {
        List<List<Object>> documented = Files.readAllLines(Paths.get("../../../docs/definitions.md")).stream()
                .filter(line -> line.matches("\\| `[\\w-]+` \\| `[^`]*time:\\d+[^`]*` \\| \\d+m?s \\|.*"))
                .map(line -> line.replace("`", "").split(" ?\\| ?"))
                .map(row -> Arrays.<Object>asList(row[1], row[2], Instant.parse(row[4]).toEpochMilli(),
                        Long.parseLong(row[3].replace("ms", "").replace("s", "000"))))
                .collect(toList());
        assertEquals(documented, Preset.ALL.stream()
                .map(it -> Arrays.<Object>asList(it.name, it.fields, it.epochMs, it.tickMs)).collect(toList()));
    }

    @Test
    void issuesAndDecodesEveryPresetAsTheServerDoes() {
        Random random = new Random(1);
        try (Fahao fahao = Node.shared().client().build()) {
            for (Preset preset : Preset.ALL) {
                if (preset.name.equals("tso") || preset.name.equals("instagram")) {
                    continue; // They have no worker number to lend.
                }
                String epoch = Instant.now().minusSeconds(86_400).toString().replaceAll("\\.\\d+", "");
                IdGenerator ids = fahao.generator(
                        Node.shared().create("'layout':'" + preset.name + "','epoch':'" + epoch + "'"));
                long issued = ids.getAsLong();
                Duration age = Duration.between(ids.decode(issued).time().get(), Instant.now());
                assertTrue(ids.isLocal() && age.abs().compareTo(Node.PATIENCE) < 0, preset.name);
                for (long id : new long[] {issued, issued ^ random.nextInt(Integer.MAX_VALUE)}) {
                    assertEquals(ids.decode(Long.toString(id)), ids.decode(id), preset.name);
                }
            }
        }
    }

    @Test
    void aSpanOfTimeIsTheRangeThatTheServerGives() {
        Instant from = Instant.parse("2026-03-01T00:00:00.005Z");
        try (Fahao fahao = Node.shared().client().build()) {
            for (String layout : Arrays.asList("twitter", "sonyflake", "v:2=1 time:41 worker:4 k:1=0 seq:8 gene:4")) {
                IdGenerator ids = fahao.generator(Node.shared().create("'layout':'" + layout + "'"));
                for (Instant[] span : new Instant[][] {
                    {from, from}, {Instant.EPOCH, from}, {from, Instant.parse("9000-01-01T00:00:00Z")},
                }) {
                    Json reply = Node.shared().call(
                            "GET", Call.generator(ids.name(), "range?from=" + span[0] + "&to=" + span[1]), null);
                    assertEquals(new IdRange(reply.number("min"), reply.number("max")), ids.range(span[0], span[1]));
                }
                assertFails(Kind.INVALID_REQUEST, "swap", () -> ids.range(from, Instant.EPOCH));
                assertFails(Kind.INVALID_REQUEST, "its life", () -> ids.range(Instant.MIN, Instant.EPOCH));
            }
            IdGenerator hidden = fahao.generator(Node.shared().create("'scramble':'tail'"));
            assertEquals(Layout.preset("twitter").range(from, from), hidden.range(from, from));
        }
        assertFails(Kind.INVALID_REQUEST, "above time", () -> layout("worker:4 time:41 seq:9").range(from, from));
    }

    @Test
    void readsAll64Bits() {
        assertEquals(Checks.mapOf("unused", (1L << 40) - 1, "v", 15L, "seq", 1023L),
                layout("v:4=1 time:10 seq:10").decode(-1).fields());
        assertEquals(Instant.ofEpochMilli((1L << 54) - 1), layout("time:10 seq:10").decode(-1).time().get());
        assertEquals((1L << 41) - 1, Layout.preset("discord").lastTick());
    }

    @Test
    void refusesBadLayouts() {
        Checks.mapOf("time:41 worker:10", "needs `time` and `sequence`",
                "time:41 worker:5 node:5 seq:5", "the same field",
                "worker:11 time:41 seq:12", "64 bits", "v:1=1 time:41 seq:22", "64 bits", "time:20 seq:33", "32 bits",
                "time:41 v:2=4 seq:9", "hold its value", "time:41 a:1 a:1 seq:9", "twice", "time", "NAME:BITS")
                .forEach((fields, words) -> assertFails(Kind.INVALID_REQUEST, words, () -> layout(fields)));
        assertFails(Kind.INVALID_REQUEST, "twitter", () -> Layout.preset("twiter"));
    }
}
