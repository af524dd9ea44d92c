package fahao.spring;

import fahao.client.FahaoException;
import java.util.function.Supplier;

/** A reason not to start, with the property to change. */
final class SetupException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    final String property;

    private SetupException(String property, RuntimeException cause) {
        super(cause.getMessage() + " (check the property " + property + ")", cause);
        this.property = property;
    }

    /** Does what rests on one property. A failure is blamed on that, unless it is the connection's or the token's. */
    static <T> T blaming(String property, Supplier<T> work) {
        try {
            return work.get();
        } catch (FahaoException e) {
            throw new SetupException(propertyFor(e, property), e);
        } catch (IllegalArgumentException e) {
            throw new SetupException(property, e);
        }
    }

    static String propertyFor(FahaoException failure, String otherwise) {
        switch (failure.kind()) {
            case UNAUTHENTICATED:
            case FORBIDDEN:
                return "fahao.token";
            case UNAVAILABLE:
            case BAD_REPLY:
                return "fahao.endpoints";
            default:
                return otherwise;
        }
    }
}
