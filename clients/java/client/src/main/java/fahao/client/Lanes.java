package fahao.client;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Runs so many tasks at once, and queues the rest. The JDK's fixed pool would start a thread for each task until it
 * was full, even with others idle.
 */
final class Lanes implements Executor {
    private static final Executor THREADS = new ThreadPoolExecutor(0, Integer.MAX_VALUE, Threads.IDLE_S,
            TimeUnit.SECONDS, new SynchronousQueue<>(), work -> Threads.daemon("fahao-call", work));

    private final Queue<Runnable> queue = new ArrayDeque<>();
    private int free;

    Lanes(int count) {
        free = count;
    }

    @Override
    public synchronized void execute(Runnable task) {
        queue.add(task);
        if (free > 0) {
            THREADS.execute(this::drain);
            free--;
        }
    }

    synchronized int queued() {
        return queue.size();
    }

    /** Its tasks put their own failures in futures. */
    private void drain() {
        for (Runnable task = next(); task != null; task = next()) {
            task.run();
        }
    }

    private synchronized Runnable next() {
        free += queue.isEmpty() ? 1 : 0;
        return queue.poll();
    }
}
