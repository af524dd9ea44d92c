package fahao.client;

import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/** Times trend IDs from a real server's ranges beside {@link AtomicLong#incrementAndGet}, in alternating rounds. */
public final class Bench {
    private static final int IDS = 20_000_000;
    private static final int ROUNDS = 15;
    private static final int WARM_UP_ROUNDS = 4;
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    private static volatile long sink;

    /** What one ID cost. */
    private record Cost(double nanos, double bytes) {
    }

    private Bench() {
    }

    /** Prints {@code case<TAB>fahao<TAB>peer}: the medians of the rounds. */
    public static void main(String[] args) throws IOException {
        try (Node node = new Node("[generators.bench]\nkind = \"sequence\""); Fahao fahao = node.client().build()) {
            IdGenerator ids = fahao.generator("bench");
            AtomicLong counter = new AtomicLong();
            for (int threads = 1; threads <= 2; threads++) {
                Cost[] ours = new Cost[ROUNDS];
                Cost[] peers = new Cost[ROUNDS];
                for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
                    ours[Math.max(round, 0)] = measure(threads, () -> drawFrom(ids));
                    peers[Math.max(round, 0)] = measure(threads, () -> drawFrom(counter));
                }
                print(threads == 1 ? "java trend, 1 thread" : "java trend, 2 threads", nanos(ours), nanos(peers));
                if (threads == 2) {
                    print("java trend, bytes allocated per ID", bytes(ours), bytes(peers));
                }
            }
        }
    }

    private static long drawFrom(IdGenerator ids) {
        long sum = 0;
        for (int i = 0; i < IDS; i++) {
            sum += ids.getAsLong();
        }
        return sum;
    }

    private static long drawFrom(AtomicLong counter) {
        long sum = 0;
        for (int i = 0; i < IDS; i++) {
            sum += counter.incrementAndGet();
        }
        return sum;
    }

    /** One thread is timed by its CPU time, which other load disturbs less; two, by wall time over both's IDs. */
    private static Cost measure(int threads, LongSupplier loop) {
        Phaser together = new Phaser(threads);
        LongSupplier clock = threads == 1 ? THREADS::getCurrentThreadCpuTime : System::nanoTime;
        List<CompletableFuture<Cost>> running = IntStream.range(0, threads).mapToObj(
                i -> CompletableFuture.supplyAsync(() -> {
                    together.arriveAndAwaitAdvance();
                    long allocated = THREADS.getCurrentThreadAllocatedBytes();
                    long began = clock.getAsLong();
                    sink = loop.getAsLong();
                    long nanos = clock.getAsLong() - began;
                    long bytes = THREADS.getCurrentThreadAllocatedBytes() - allocated;
                    return new Cost((double) nanos / IDS / threads, (double) bytes / IDS / threads);
                }, task -> new Thread(task).start())).toList();
        return running.stream().map(CompletableFuture::join)
                .reduce((a, b) -> new Cost(Math.max(a.nanos(), b.nanos()), a.bytes() + b.bytes())).orElseThrow();
    }

    private static double nanos(Cost[] rounds) {
        return Arrays.stream(rounds).mapToDouble(Cost::nanos).sorted().toArray()[ROUNDS / 2];
    }

    private static double bytes(Cost[] rounds) {
        return Arrays.stream(rounds).mapToDouble(Cost::bytes).average().orElseThrow();
    }

    private static void print(String name, double ours, double peers) {
        System.out.printf(Locale.ROOT, "%s\t%.3f\t%.3f%n", name, ours, peers);
    }
}
