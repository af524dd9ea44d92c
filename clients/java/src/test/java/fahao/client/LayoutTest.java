package fahao.client;

import static fahao.client.Checks.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoException.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class LayoutTest {
    private static Layout layout(String fields) {
        return Layout.of(fields, Instant.EPOCH, Duration.ofMillis(1));
    }

    @Test
    void decodesTheSharedVectors() throws IOException {
        List<String> lines = Files.readAllLines(Path.of("../../crates/core/tests/vectors.tsv"));
        assertTrue(lines.size() > 80);
        for (String line : lines.subList(1, lines.size())) {
            String[] columns = line.split("\t");
            Decoded decoded = Layout.preset(columns[0]).decode(Long.parseUnsignedLong(columns[1]));
            assertEquals(Long.parseLong(columns[2]), decoded.time().orElseThrow().toEpochMilli(), line);
            assertEquals(columns[3],
                    decoded.fields().entrySet().stream().map(Object::toString).collect(Collectors.joining(";")));
        }
    }

    @Test
    void presetsAreTheDocumentedOnes() throws IOException {
        List<Preset> documented = Files.readAllLines(Path.of("../../docs/definitions.md")).stream()
                .filter(line -> line.matches("\\| `[\\w-]+` \\| `[^`]*time:\\d+[^`]*` \\| \\d+m?s \\|.*"))
                .map(line -> line.replace("`", "").split(" ?\\| ?"))
                .map(row -> new Preset(row[1], row[2], Instant.parse(row[4]).toEpochMilli(),
                        Long.parseLong(row[3].replace("ms", "").replace("s", "000"))))
                .toList();
        assertEquals(documented, Preset.ALL);
    }

    @Test
    void issuesAndDecodesEveryPresetAsTheServerDoes() {
        Random random = new Random(1);
        try (Fahao fahao = Node.shared().client().build()) {
            for (Preset preset : Preset.ALL) {
                if (preset.name().equals("tso") || preset.name().equals("instagram")) {
                    continue; // They have no worker number to lend.
                }
                String epoch = Instant.now().minusSeconds(86_400).toString().replaceAll("\\.\\d+", "");
                IdGenerator ids = fahao.generator(
                        Node.shared().create("'layout':'" + preset.name() + "','epoch':'" + epoch + "'"));
                long issued = ids.getAsLong();
                Duration age = Duration.between(ids.decode(issued).time().orElseThrow(), Instant.now());
                assertTrue(ids.isLocal() && age.abs().compareTo(Node.PATIENCE) < 0, preset.name());
                for (long id : new long[] {issued, issued ^ random.nextInt(Integer.MAX_VALUE)}) {
                    assertEquals(ids.decode(Long.toString(id)), ids.decode(id), preset.name());
                }
            }
        }
    }

    @Test
    void readsAll64Bits() {
        assertEquals(Map.of("unused", (1L << 40) - 1, "v", 15L, "seq", 1023L),
                layout("v:4=1 time:10 seq:10").decode(-1).fields());
        assertEquals(Instant.ofEpochMilli((1L << 54) - 1), layout("time:10 seq:10").decode(-1).time().orElseThrow());
        assertEquals((1L << 41) - 1, Layout.preset("discord").lastTick());
    }

    @Test
    void refusesBadLayouts() {
        Map.of("time:41 worker:10", "needs `time` and `sequence`", "time:41 worker:5 node:5 seq:5", "the same field",
                "worker:11 time:41 seq:12", "64 bits", "v:1=1 time:41 seq:22", "64 bits", "time:20 seq:33", "32 bits",
                "time:41 v:2=4 seq:9", "hold its value", "time:41 a:1 a:1 seq:9", "twice", "time", "NAME:BITS")
                .forEach((fields, words) -> assertFails(Kind.INVALID_REQUEST, words, () -> layout(fields)));
        assertFails(Kind.INVALID_REQUEST, "twitter", () -> Layout.preset("twiter"));
    }
}
