package fahao.client;

import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.temporal.ChronoUnit;

/** Numbers the periods of a sequence that resets: days, months or years since 1970 in its time zone. */
final class Periods {
    private static final LocalDate FIRST = LocalDate.of(1970, 1, 1);

    private final ChronoUnit unit;
    private final ZoneId zone;
    private final long last;

    /** {@code lastYear} is the last that the format can tell apart. Its last period never ends. */
    Periods(String reset, ZoneId zone, int lastYear) {
        switch (reset) {
            case "daily":
                unit = ChronoUnit.DAYS;
                break;
            case "monthly":
                unit = ChronoUnit.MONTHS;
                break;
            case "yearly":
                unit = ChronoUnit.YEARS;
                break;
            default:
                throw new Terms.Unknown("the reset " + Json.quote(reset));
        }
        this.zone = zone;
        last = unit.between(FIRST, LocalDate.of(lastYear, 12, 31));
    }

    long at(long unixMs) {
        return Math.min(last, unit.between(FIRST, Instant.ofEpochMilli(unixMs).atZone(zone).toLocalDate()));
    }

    LocalDateTime date(long period) {
        return FIRST.plus(period, unit).atStartOfDay();
    }
}
