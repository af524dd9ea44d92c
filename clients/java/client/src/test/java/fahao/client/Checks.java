package fahao.client;

import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoException.Kind;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.function.Executable;

/** What many tests do and assert. */
final class Checks {
    private Checks() {
    }

    static FahaoException assertFails(Kind kind, String words, Executable call) {
        FahaoException failure = assertThrows(FahaoException.class, call, words);
        assertEquals(kind, failure.kind(), failure.getMessage());
        assertTrue(failure.getMessage().contains(words), failure.getMessage());
        return failure;
    }

    static void assertRising(long[] ids) {
        for (int i = 1; i < ids.length; i++) {
            int at = i;
            assertTrue(ids[i - 1] < ids[i], () -> ids[at] + " follows " + ids[at - 1]);
        }
    }

    /** All the IDs in ascending order, having checked that each list rises and that none is there twice. */
    static long[] assertRisingAndUnique(List<long[]> lists) {
        lists.forEach(Checks::assertRising);
        long[] all = lists.stream().flatMapToLong(Arrays::stream).sorted().toArray();
        assertRising(all);
        return all;
    }

    static long[] take(LongSupplier ids, int count) {
        return LongStream.generate(ids).limit(count).toArray();
    }

    /** The IDs that come before a failure, which must be of that kind. */
    static long[] takeUntil(Kind kind, LongSupplier ids) {
        LongStream.Builder taken = LongStream.builder();
        long deadline = System.nanoTime() + Node.PATIENCE.toNanos();
        assertFails(kind, "", () -> {
            for (int i = 0; i < 20_000_000 && deadline - System.nanoTime() > 0; i++) {
                taken.add(ids.getAsLong());
            }
        });
        return taken.build().toArray();
    }

    static List<CompletableFuture<long[]>> spawn(int threads, Supplier<long[]> work) {
        return IntStream.range(0, threads)
                .mapToObj(i -> CompletableFuture.supplyAsync(work, task -> new Thread(task).start()))
                .collect(toList());
    }

    static List<long[]> join(List<CompletableFuture<long[]>> threads) {
        return threads.stream().map(CompletableFuture::join).collect(toList());
    }

    static String repeat(String text, int times) {
        return String.join("", Collections.nCopies(times, text));
    }

    @SuppressWarnings("unchecked")
    static <V> Map<String, V> mapOf(String key, V value, Object... more) {
        Map<String, V> map = new HashMap<>(Collections.singletonMap(key, value));
        for (int i = 0; i < more.length; i += 2) {
            map.put((String) more[i], (V) more[i + 1]);
        }
        return map;
    }

    static String read(InputStream in) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        for (int next = in.read(); next >= 0; next = in.read()) {
            bytes.write(next);
        }
        return bytes.toString("UTF-8");
    }

    static void await(BooleanSupplier condition) {
        long deadline = System.nanoTime() + Node.PATIENCE.toNanos();
        while (!condition.getAsBoolean()) {
            assertTrue(deadline - System.nanoTime() > 0, "the condition never held");
            BackOff.sleep(1_000_000);
        }
    }
}
