package fahao.benchmarks;

import fahao.testkit.Server;
import java.io.IOException;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.profile.GCProfiler;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * Runs {@link Ids} and prints, with tabs between: a case, its nanoseconds for each ID over all threads, a peer, the
 * peer's nanoseconds, and the ratio that is aimed at. A case with one figure gives bytes.
 */
public final class Compare {
    private final Server server;
    private double mostBytes;

    private Compare(Server server) {
        this.server = server;
    }

    /** Runs them all, in about a minute and a half. */
    public static void main(String[] args) throws IOException, RunnerException {
        try (Server server = new Server("generators.trend.kind = 'sequence'\n"
                + "generators.snowflake = { layout = 'twitter', max_workers = 64 }")) {
            new Compare(server).run();
        }
    }

    private void run() throws RunnerException {
        for (int threads = 1; threads <= 2; threads++) {
            String on = threads == 1 ? ", 1 thread" : ", 2 threads";
            double chain = nanos("cosIdChain", threads);
            row("sequence" + on, nanos("trend", threads), "CosId segment chain", chain, 1);
            row("sequence, own handle" + on, nanos("handle", threads), "CosId segment chain", chain, 5);
        }
        double ours = nanos("snowflake", 1);
        row("snowflake, max_workers", ours, "CosId", nanos("cosIdSnowflake", 1), 10);
        row("snowflake, max_workers", ours, "Hutool", nanos("hutool", 1), 10);
        row("snowflake, max_workers", ours, "MyBatis-Plus", nanos("myBatisPlus", 1), 10);
        System.out.printf(Locale.ROOT, "Java, bytes allocated per ID\t%.5f%n", mostBytes);
    }

    private static void row(String name, double ours, String peer, double theirs, int target) {
        System.out.printf(Locale.ROOT, "Java, %s\t%.2f\t%s\t%.2f\t%d%n", name, ours, peer, theirs, target);
    }

    /** The median of six half-second iterations in each of two JVMs. */
    private double nanos(String benchmark, int threads) throws RunnerException {
        RunResult result = new Runner(new OptionsBuilder().include("Ids\\." + benchmark + "$").threads(threads).forks(2)
                .warmupIterations(3).warmupTime(TimeValue.milliseconds(400))
                .measurementIterations(6).measurementTime(TimeValue.milliseconds(500))
                .mode(Mode.Throughput).timeUnit(TimeUnit.NANOSECONDS).addProfiler(GCProfiler.class)
                .jvmArgs("-Dfahao.endpoints=" + server.address()).shouldFailOnError(true)
                .verbosity(VerboseMode.SILENT).build()).runSingle();
        if (benchmark.matches("trend|handle|snowflake")) {
            mostBytes = Math.max(mostBytes, result.getSecondaryResults().get("gc.alloc.rate.norm").getScore());
        }
        return 1 / result.getPrimaryResult().getStatistics().getPercentile(50);
    }
}
