package fahao.client;

import java.util.List;
import java.util.function.LongSupplier;

/** One named generator. It is thread-safe, and every call gives IDs or throws {@link FahaoException}. */
public interface IdGenerator extends LongSupplier {
    /** Whether IDs are issued in this process. If not, each call goes to a server. */
    boolean isLocal();

    /** The next ID, from a generator whose IDs are plain integers. */
    @Override
    long getAsLong();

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
}
