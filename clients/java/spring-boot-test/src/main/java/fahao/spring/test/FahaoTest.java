package fahao.spring.test;

import fahao.spring.FahaoAutoConfiguration;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.util.UUID;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;

/**
 * Points a Spring test's client at a stand-in inside the JVM, whatever {@code fahao.endpoints} says. It goes beside
 * {@code @SpringBootTest} or any slice. IDs are unique only within one application context.
 *
 * <p>Only Spring's test runner can start the stand-in. No property, profile or bean does, so it stays off in
 * production even if this jar is there.
 */
@Documented
@Inherited
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.TYPE)
@ImportAutoConfiguration(FahaoAutoConfiguration.class)
public @interface FahaoTest {
    /** The generators that are not plain snowflakes, as every other name is. */
    Generator[] value() default {};

    /** As much of a definition as shapes an ID. */
    @Target({})
    @Retention(RetentionPolicy.RUNTIME)
    @interface Generator {
        /** Its name. */
        String name();

        /** Its kind. */
        Kind kind() default Kind.SNOWFLAKE;

        /** A snowflake's fields, spelled out. */
        String layout() default StandIn.TWITTER;

        /** Its format, if it has one. Dates are in UTC, and a sequence starts again when its date or key changes. */
        String format() default "";
    }

    /** What a generator issues. */
    enum Kind {
        /** Time, a worker number and a sequence. */
        SNOWFLAKE,
        /** 1, 2, 3 for each key, as a dense sequence gives. It stands in for trend and strict ones too. */
        SEQUENCE,
        /** Random UUIDs. */
        UUID
    }
}
