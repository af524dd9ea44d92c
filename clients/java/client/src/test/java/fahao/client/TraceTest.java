package fahao.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** Replays what the Rust engine did, from {@code clients/traces}. */
class TraceTest {
    @TestFactory
    Stream<DynamicTest> everyTraceReplays() {
        File[] files = new File("../../traces").listFiles((folder, name) -> name.endsWith(".jsonl"));
        assertTrue(files.length > 20);
        return Arrays.stream(files).sorted().map(file -> DynamicTest.dynamicTest(file.getName(), () -> replay(file)));
    }

    private static void replay(File file) throws IOException {
        Replay replay = new Replay();
        int number = 0;
        for (String line : Files.readAllLines(file.toPath())) {
            replay.step(Json.parse(line), file.getName() + ":" + ++number);
        }
    }

    private static final class Replay extends Clock {
        private Json clocks;
        private Supply supply;

        @Override
        long wallMs() {
            return clocks.number("wall_ms");
        }

        @Override
        long elapsedUs() {
            return clocks.number("elapsed_ms") * 1000;
        }

        void step(Json step, String where) {
            switch (step.text("step")) {
                case "open":
                    clocks = step;
                    supply = new Terms("traced", step.object("terms")).supply(this);
                    break;
                case "clock":
                    clocks = step;
                    supply.nowMs();
                    break;
                case "range":
                    grant(Json.of("count", Integer.MAX_VALUE, "period", step.number("period")), step, where);
                    break;
                case "claim":
                    grant(Json.of("action", "claim"), step, where);
                    break;
                case "extend":
                    grant(Json.of("action", "extend", "worker", step.number("worker")), step, where);
                    break;
                case "next":
                    next(step, where);
                    break;
                case "close":
                    supply.shut();
                    assertEquals(values(step.list(Json.class, "give_backs")), values(supply.giveBacks()), where);
                    break;
                default:
                    fail(where + " is not a known step");
            }
        }

        private void grant(Json request, Json step, String where) {
            boolean isAccepted = true;
            try {
                supply.accept(request, step.object("reply"));
            } catch (FahaoException | Supply.Overlap e) {
                isAccepted = false;
            }
            assertEquals(step.flag("accepted"), isAccepted, where);
            // As the refill thread would, it sends what is to be given back.
            for (Json next = supply.plan(false); next != null && next.has("unused"); next = supply.plan(false)) {
                supply.accept(next, step.object("reply"));
            }
        }

        private void next(Json step, String where) {
            if (step.has("random")) {
                ((SnowflakeSupply) supply).random = bound -> step.number("random", 0, bound - 1);
            }
            IdRequest request = IdRequest.of();
            Json fields = step.has("fields") ? step.object("fields") : Json.of();
            for (String name : fields.names()) {
                request = request.field(name, Long.parseUnsignedLong(fields.text(name)));
            }
            List<String> ids = new ArrayList<>();
            String refusal = null;
            try {
                while (refusal == null && ids.size() < step.number("calls")) {
                    long placed = supply.place(request);
                    long id = supply.drawFast();
                    id = id == Supply.SPENT ? supply.draw() : id;
                    if (id < 0) {
                        refusal = "wait";
                    } else {
                        ids.add(supply.print(id | placed));
                    }
                }
            } catch (FahaoException e) {
                refusal = e.kind().code();
            }
            assertEquals(step.list(String.class, "ids"), ids, where);
            assertEquals(step.text("refusal", null), refusal, where);
        }

        private static List<Map<String, String>> values(List<Json> bodies) {
            return bodies.stream()
                    .map(body -> new TreeMap<>(body.names().stream().collect(Collectors.toMap(it -> it, body::text))))
                    .collect(Collectors.toList());
        }
    }
}
