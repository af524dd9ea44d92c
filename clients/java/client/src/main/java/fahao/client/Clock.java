package fahao.client;

/** The machine's two clocks. Tests put their own in its place. */
class Clock {
    long wallMs() {
        return System.currentTimeMillis();
    }

    long elapsedUs() {
        return System.nanoTime() / 1000;
    }
}
