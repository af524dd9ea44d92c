package fahao.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import org.junit.jupiter.api.Test;

class TimelineTest {
    private static final long T0 = 1_700_000_000_000L;

    private long wallS;
    private long elapsedS;
    private final Clock clock = new Clock() {
        @Override
        long wallMs() {
            return T0 + wallS * 1000;
        }

        @Override
        long elapsedUs() {
            return elapsedS * 1_000_000 - 5_000_000;
        }
    };
    private final Timeline timeline = new Timeline(10_000, T0, clock);

    private long at(long wall, long elapsed) {
        wallS = wall;
        elapsedS = elapsed;
        return (timeline.advance(clock.wallMs(), clock.elapsedUs()) - T0) / 1000;
    }

    @Test
    void aSmallStepBackIsMetAtHalfSpeed() {
        assertEquals(Arrays.asList(0L, 1L, 4L, 12L), Arrays.asList(at(0, 0), at(-6, 2), at(0, 8), at(12, 20)));
    }

    @Test
    void aWindowAheadOfTheClockIsReachedAndNotOvershot() {
        assertEquals(0, at(0, 0));
        timeline.reach(T0 + 8000);
        assertEquals(Arrays.asList(8L, 9L, 20L), Arrays.asList(at(6, 6), at(8, 8), at(20, 20)));
    }

    @Test
    void aLeapIsIgnoredWhileTheServerDisagrees() {
        for (long leap : new long[] {86_400, -86_400}) {
            long second = elapsedS + 1;
            assertEquals(second, at(second + leap, second));
            assertTrue(timeline.needsWitness());
            timeline.hear(T0 + second * 1000, clock);
            assertEquals(second + 1000, at(second + 1000 + leap, second + 1000));
            assertFalse(timeline.needsWitness());
        }
    }

    @Test
    void aMachineThatSleptCatchesUpWhenTheServerAgrees() {
        assertEquals(1, at(3601, 1));
        timeline.hear(T0 + 3_601_000, clock);
        assertEquals(3602, at(3602, 2));
    }
}
