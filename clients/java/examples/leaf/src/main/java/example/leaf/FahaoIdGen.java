package example.leaf;

import com.sankuai.inf.leaf.IDGen;
import com.sankuai.inf.leaf.common.Result;
import com.sankuai.inf.leaf.common.Status;
import fahao.client.Fahao;
import fahao.client.FahaoException;
import fahao.client.IdGenerator;
import java.util.function.Function;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * Takes the place of Leaf's {@code SegmentIDGenImpl} or {@code SnowflakeIDGenImpl}, so that no caller changes. Copy
 * it into an application that has {@code leaf-core}.
 */
public final class FahaoIdGen implements IDGen {
    /** Leaf's codes: for a key that it does not know, and for a store that gave no numbers. */
    private static final long UNKNOWN_KEY = -2;
    private static final long NO_NUMBERS = -3;

    private final Fahao fahao;
    private final Function<String, IdGenerator> generators;

    private FahaoIdGen(Fahao fahao, Function<String, IdGenerator> generators) {
        this.fahao = fahao;
        this.generators = generators;
    }

    /** Each key is a generator, as {@code fahao import leaf} makes them. */
    public static IDGen segments(Fahao fahao) {
        return new FahaoIdGen(fahao, fahao::generator);
    }

    /** One snowflake serves every key, as in Leaf. */
    public static IDGen snowflake(Fahao fahao, String name) {
        IdGenerator only = fahao.generator(name);
        return new FahaoIdGen(fahao, key -> only);
    }

    /** Throws where Leaf would return false, since only an exception can say what is wrong. */
    @Override
    public boolean init() {
        fahao.checkConnection();
        return true;
    }

    @Override
    public Result get(String key) {
        try {
            return new Result(generators.apply(key).nextLong(), Status.SUCCESS);
        } catch (FahaoException e) {
            Logger.getLogger(FahaoIdGen.class.getName()).log(Level.WARNING, e.getMessage());
            return new Result(e.kind() == FahaoException.Kind.NOT_FOUND ? UNKNOWN_KEY : NO_NUMBERS, Status.EXCEPTION);
        }
    }
}
