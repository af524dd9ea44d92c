package fahao.benchmarks;

import cn.hutool.core.lang.Snowflake;
import com.baomidou.mybatisplus.core.toolkit.Sequence;
import fahao.client.Fahao;
import fahao.client.IdGenerator;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;
import me.ahoo.cosid.segment.IdSegmentDistributor;
import me.ahoo.cosid.segment.SegmentChainId;
import me.ahoo.cosid.snowflake.MillisecondSnowflakeId;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** One ID from each generator. fahao reserves from a real node; CosId reserves from memory, which costs it nothing. */
public class Ids {
    /** A client of the node that {@link Compare} started. */
    @State(Scope.Benchmark)
    public static class Ours {
        Fahao fahao;
        IdGenerator trend;
        IdGenerator snowflake;

        /** Connects. */
        @Setup
        public void open() {
            fahao = Fahao.builder(System.getProperty("fahao.endpoints")).build();
            trend = fahao.generator("trend");
            snowflake = fahao.generator("snowflake");
        }

        /** Gives the worker numbers back. */
        @TearDown
        public void close() {
            fahao.close();
        }
    }

    /** One thread's handle. */
    @State(Scope.Thread)
    public static class Own {
        LongSupplier trend;

        /** Takes it, on that thread. */
        @Setup
        public void open(Ours ours) {
            trend = ours.trend.local();
        }
    }

    /** A store for CosId that answers at once, with segments so long that it is seldom asked. */
    private static final class InMemory implements IdSegmentDistributor {
        private final AtomicLong highest = new AtomicLong();

        @Override
        public String getNamespace() {
            return "benchmark";
        }

        @Override
        public String getName() {
            return "chain";
        }

        @Override
        public long getStep() {
            return 1_000_000;
        }

        @Override
        public long nextMaxId(long step) {
            return highest.addAndGet(step);
        }
    }

    /** The peers. */
    @State(Scope.Benchmark)
    public static class Theirs {
        final SegmentChainId chain = new SegmentChainId(new InMemory());
        final MillisecondSnowflakeId cosId = new MillisecondSnowflakeId(1);
        final Snowflake hutool = new Snowflake(1, 1);
        final Sequence myBatisPlus = new Sequence(1, 1);
    }

    @Benchmark
    public long trend(Ours ours) {
        return ours.trend.nextLong();
    }

    @Benchmark
    public long handle(Own own) {
        return own.trend.getAsLong();
    }

    @Benchmark
    public long snowflake(Ours ours) {
        return ours.snowflake.nextLong();
    }

    @Benchmark
    public long cosIdChain(Theirs theirs) {
        return theirs.chain.generate();
    }

    @Benchmark
    public long cosIdSnowflake(Theirs theirs) {
        return theirs.cosId.generate();
    }

    @Benchmark
    public long hutool(Theirs theirs) {
        return theirs.hutool.nextId();
    }

    @Benchmark
    public long myBatisPlus(Theirs theirs) {
        return theirs.myBatisPlus.nextId();
    }
}
