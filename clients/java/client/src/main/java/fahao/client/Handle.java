package fahao.client;

import java.util.function.LongSupplier;

/** One thread's way into a trend sequence. It takes a block of tickets at a time, and counts through it alone. */
final class Handle implements LongSupplier {
    /** Blocks double up to this, so that a handle that is dropped wastes no more than it has issued. */
    private static final long LARGEST_BLOCK = 4096;

    private final Thread owner = Thread.currentThread();
    private final TrendSupply supply;
    private final LongSupplier shared;
    private long next;
    private long left;
    private long step;
    private long block = 1;

    Handle(TrendSupply supply, LongSupplier shared) {
        this.supply = supply;
        this.shared = shared;
    }

    @Override
    public long getAsLong() {
        // Two threads in one block would repeat a number.
        if (Thread.currentThread() != owner || supply.isStopped) {
            return shared.getAsLong();
        }
        if (left == 0 && !takeBlock()) {
            return shared.getAsLong();
        }
        long id = next;
        next = id + step;
        left--;
        return id;
    }

    private boolean takeBlock() {
        Slice slice = supply.slice;
        long ticket = slice.getAndAdd(block);
        if (ticket >= slice.count) {
            return false;
        }
        next = slice.first + ticket * slice.step;
        left = Math.min(block, slice.count - ticket);
        step = slice.step;
        block = Math.min(2 * block, LARGEST_BLOCK);
        return true;
    }
}
