package fahao.client;

import java.util.Locale;
import java.util.concurrent.CompletionException;

/** A failed call. The message names the cause and the cure. */
public final class FahaoException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** What went wrong. All but the last three are the server's codes. */
    public enum Kind {
        /** The request or the client's settings are malformed. Nothing was spent. */
        INVALID_REQUEST,
        /** No valid token was given. */
        UNAUTHENTICATED,
        /** The token does not allow this. */
        FORBIDDEN,
        /** There is no such generator. */
        NOT_FOUND,
        /** The request clashes with what is stored. */
        CONFLICT,
        /** The generator has no numbers left. */
        EXHAUSTED,
        /** The request is over a stated limit. */
        TOO_LARGE,
        /** An idempotency key came back with a different request. */
        IDEMPOTENCY_MISMATCH,
        /** The token is over its rate. Retryable. */
        RATE_LIMITED,
        /** No node could answer in time. Retryable; numbers may have been spent. */
        UNAVAILABLE,
        /** The reply was not fahao's, or its grant was malformed or overlapped an earlier one. */
        BAD_REPLY,
        /** The calling thread was interrupted. Its interrupt flag is set again. */
        INTERRUPTED,
        /** The client is closed. */
        CLOSED;

        /** The kind's name as the server spells it, such as {@code not_found}. */
        public String code() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    private final Kind kind;

    FahaoException(Kind kind, String message) {
        this(kind, message, null);
    }

    FahaoException(Kind kind, String message, Throwable cause) {
        super(message, cause);
        this.kind = kind;
    }

    static FahaoException invalid(String message) {
        return new FahaoException(Kind.INVALID_REQUEST, message);
    }

    static FahaoException badReply(String fault) {
        return new FahaoException(Kind.BAD_REPLY, "the server's reply was not used, because " + fault
                + "; check that the address is a fahao node's HTTP listener");
    }

    static FahaoException closed() {
        return new FahaoException(Kind.CLOSED, "this client is closed; build a new one");
    }

    static FahaoException interrupted(InterruptedException cause) {
        Thread.currentThread().interrupt();
        return new FahaoException(Kind.INTERRUPTED, "the thread was interrupted while it waited", cause);
    }

    /** Whatever another thread failed with, as one of these. */
    static FahaoException of(Throwable failure) {
        Throwable cause = failure instanceof CompletionException ? failure.getCause() : failure;
        return cause instanceof FahaoException ? (FahaoException) cause
                : new FahaoException(Kind.UNAVAILABLE, cause.toString(), cause);
    }

    /** The same failure, with the stack of the thread that is about to throw it. */
    FahaoException here() {
        return new FahaoException(kind, getMessage(), this);
    }

    /** Whether a request is for more than a token may have in a second, so that no wait helps. Only the text says. */
    boolean isOverBurst() {
        return kind == Kind.RATE_LIMITED && getMessage().contains("ask for fewer at once");
    }

    /** What went wrong. */
    public Kind kind() {
        return kind;
    }

    /** Whether the same call may succeed later with nothing changed. */
    public boolean isRetryable() {
        return kind == Kind.UNAVAILABLE || kind == Kind.RATE_LIMITED;
    }
}
