package fahao.client;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** What one generator has done in this client, and what it holds, at one moment. */
public final class GeneratorStatus {
    long issuedHere;
    long issuedByServer;
    long requests;
    long failedReservations;
    long numbersLeft;
    List<Long> workers = Collections.emptyList();
    Duration timeLeft = Duration.ZERO;
    FahaoException problem;

    GeneratorStatus() {
    }

    /** How many IDs were issued in this process. Those that a thread's handle has set aside count too. */
    public long issuedHere() {
        return issuedHere;
    }

    /** How many IDs a server was asked for, and gave. */
    public long issuedByServer() {
        return issuedByServer;
    }

    /** How many requests that took. Callers who wait together share one. */
    public long requests() {
        return requests;
    }

    /** How many times no node gave a grant that was needed. */
    public long failedReservations() {
        return failedReservations;
    }

    /** The worker numbers that a snowflake holds. With none, it borrows a server's IDs. */
    public List<Long> workers() {
        return workers;
    }

    /** How long it could go on with every node down. For a sequence, that is at its recent rate. */
    public Duration timeLeft() {
        return timeLeft;
    }

    /** Why it has stopped, or why its last reservation failed. */
    public Optional<FahaoException> problem() {
        return Optional.ofNullable(problem);
    }
}
