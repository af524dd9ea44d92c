package fahao.client;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.function.Supplier;

/** The client's threads, and how callers wait for them. All are daemons, and end when they are idle. */
final class Threads {
    static final long IDLE_S = 5;

    private static final ScheduledThreadPoolExecutor TIMER =
            new ScheduledThreadPoolExecutor(1, work -> daemon("fahao-timer", work));

    static {
        TIMER.setRemoveOnCancelPolicy(true);
        TIMER.setKeepAliveTime(IDLE_S, TimeUnit.SECONDS);
        TIMER.allowCoreThreadTimeOut(true);
    }

    private Threads() {
    }

    static Thread daemon(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        return thread;
    }

    static <T> CompletableFuture<T> failed(RuntimeException failure) {
        CompletableFuture<T> future = new CompletableFuture<>();
        future.completeExceptionally(failure);
        return future;
    }

    /** Waits until the deadline. A caller that stops waiting cancels the work, unless it has just succeeded. */
    static <T> T await(CompletableFuture<T> work, long deadline, Supplier<FahaoException> late) {
        try {
            return work.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (ExecutionException e) {
            throw FahaoException.of(e.getCause()).here();
        } catch (TimeoutException e) {
            return abandon(work, late.get());
        } catch (InterruptedException e) {
            return abandon(work, FahaoException.interrupted(e));
        }
    }

    private static <T> T abandon(CompletableFuture<T> work, FahaoException why) {
        if (work.cancel(false) || work.isCompletedExceptionally()) {
            throw why;
        }
        return work.join();
    }

    /**
     * A future for a caller. It ends by the deadline, and cancelling it cancels the work. It is completed in the common
     * pool, so that what the caller chains to it cannot hold up the client's threads.
     */
    static <T, R> CompletableFuture<R> handOver(
            CompletableFuture<T> work, Function<T, R> read, long deadline, Supplier<FahaoException> late) {
        CompletableFuture<R> result = new CompletableFuture<>();
        ScheduledFuture<?> alarm = TIMER.schedule(
                () -> work.completeExceptionally(late.get()), deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
        work.thenApply(read).whenCompleteAsync((value, failure) -> {
            alarm.cancel(false);
            if (failure == null) {
                result.complete(value);
            } else {
                result.completeExceptionally(FahaoException.of(failure));
            }
        }, ForkJoinPool.commonPool());
        result.whenComplete((value, failure) -> work.cancel(false));
        return result;
    }
}
