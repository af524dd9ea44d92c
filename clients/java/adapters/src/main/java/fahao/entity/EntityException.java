package fahao.entity;

import java.lang.reflect.Field;

/** An entity that does not suit its {@link fahao.client.FahaoId}. The message names the field and the cure. */
public final class EntityException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    EntityException(Field marked, String fault, Throwable cause) {
        super("@FahaoId on " + marked.getDeclaringClass().getName() + "." + marked.getName() + ": " + fault, cause);
    }
}
