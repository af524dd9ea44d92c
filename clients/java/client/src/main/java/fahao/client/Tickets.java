package fahao.client;

import java.util.concurrent.atomic.AtomicLong;

/** A counter with a cache line's worth of padding behind it, so that a subclass's fields are not on its line. */
class Tickets extends AtomicLong {
    private static final long serialVersionUID = 1L;

    long pad1;
    long pad2;
    long pad3;
    long pad4;
    long pad5;
    long pad6;
    long pad7;
}
