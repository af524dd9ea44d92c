package fahao.client;

import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongSupplier;

/**
 * One named generator. It is thread-safe, and every call gives IDs or throws {@link FahaoException}.
 *
 * <p>Methods that came after the first release have defaults, so that a stand-in that was written for it compiles.
 */
public interface IdGenerator extends LongSupplier {
    /** Whether IDs are issued in this process. If not, each call goes to a server. */
    boolean isLocal();

    /** The next ID, from a generator whose IDs are plain integers. */
    @Override
    long getAsLong();

    /** The same as {@link #getAsLong}. */
    default long nextLong() {
        return getAsLong();
    }

    /** The next ID as an integer, with fields or keys. */
    long nextLong(IdRequest request);

    /** From 1 to 100,000 IDs as integers, in issue order. */
    long[] nextLongs(int count, IdRequest request);

    /** The next ID of any generator, as text. */
    default String nextString() {
        return nextString(IdRequest.NONE);
    }

    /** The next ID as text, with fields or keys. */
    default String nextString(IdRequest request) {
        return nextStrings(1, request).get(0);
    }

    /** From 1 to 100,000 IDs as text, in issue order. */
    List<String> nextStrings(int count, IdRequest request);

    /** What an ID means. A snowflake that is issued in this process is decoded here too. */
    Decoded decode(long id);

    /** What an ID means, according to a server. */
    Decoded decode(String id);

    /** {@link #nextLong()} without blocking. The future is complete already if the ID was at hand. */
    default CompletableFuture<Long> nextLongAsync() {
        return nextLongAsync(IdRequest.NONE);
    }

    /** {@link #nextLong(IdRequest)} without blocking. */
    default CompletableFuture<Long> nextLongAsync(IdRequest request) {
        return CompletableFuture.supplyAsync(() -> nextLong(request));
    }

    /** {@link #nextString()} without blocking. */
    default CompletableFuture<String> nextStringAsync() {
        return nextStringAsync(IdRequest.NONE);
    }

    /** {@link #nextString(IdRequest)} without blocking. */
    default CompletableFuture<String> nextStringAsync(IdRequest request) {
        return CompletableFuture.supplyAsync(() -> nextString(request));
    }

    /**
     * A handle for the calling thread. For a trend sequence it is several times faster, and its IDs rise per handle,
     * not per client. Another thread may use it too, at the usual speed.
     */
    default LongSupplier local() {
        return this;
    }

    /** The last number of a dense sequence, if it has issued one. It spends nothing. */
    default OptionalLong current() {
        return current(IdRequest.NONE);
    }

    /** The same, for a request's key and date. */
    default OptionalLong current(IdRequest request) {
        throw new UnsupportedOperationException("current");
    }

    /** The IDs of a snowflake that can bear a time from {@code from} to {@code to}, both included. */
    default IdRange range(Instant from, Instant to) {
        throw new UnsupportedOperationException("range");
    }

    /** The generator's name. */
    default String name() {
        throw new UnsupportedOperationException("name");
    }

    /** Whether its IDs are plain integers. If not, ask for them as text. */
    default boolean isInteger() {
        return true;
    }

    /** The layout of a snowflake that may be issued in this process. */
    default Optional<Layout> layout() {
        return Optional.empty();
    }

    /** Throws if the request's fields, key or date cannot suit this generator. It spends nothing, and asks no node. */
    default void check(IdRequest request) {
    }

    /** Throws unless it holds something to issue, or a node answers for it. It spends nothing. */
    default void checkReady() {
    }

    /** What it has issued and what it holds. It asks no node. */
    default GeneratorStatus status() {
        return new GeneratorStatus();
    }
}
