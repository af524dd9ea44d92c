package fahao.client;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Has an entity's field filled with an ID when the entity is inserted, unless it has one already. The field is a
 * {@code Long}, {@code long} or {@code String}. The Spring Boot starter or {@code fahao-adapters} does the filling.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.FIELD)
public @interface FahaoId {
    /** The generator's name. */
    String value();

    /**
     * Where a snowflake's fields come from: {@code "type=kind"} takes the entity's field {@code kind},
     * {@code "gene.key=buyerId"} the low bits of its {@code buyerId}, and {@code "type=3"} a constant. A field of the
     * layout that is not listed comes from the entity's field of the same name.
     */
    String[] fields() default {};

    /** The entity's field that picks one of a sequence's counters, such as {@code merchantId}. */
    String key() default "";

    /** The entity's {@code LocalDate} that holds a dense sequence's business date. While it is null, that is today. */
    String date() default "";
}
