package fahao.mybatis;

import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import fahao.client.IdGenerator;
import fahao.client.IdRequest;

/** Takes the place of MyBatis-Plus's own snowflake, for every key of the type {@code ASSIGN_ID}. */
public final class FahaoIdentifierGenerator implements IdentifierGenerator {
    private final IdGenerator generator;

    /** The generator must issue integers, and need no fields. */
    public FahaoIdentifierGenerator(IdGenerator generator) {
        if (!generator.isInteger()) {
            throw new IllegalArgumentException("the IDs of \"" + generator.name() + "\" are text, and ASSIGN_ID needs"
                    + " integers; name another generator, or mark the field with @FahaoId");
        }
        generator.check(IdRequest.of());
        this.generator = generator;
    }

    @Override
    public Long nextId(Object entity) {
        return generator.nextLong();
    }
}
