package fahao.spring;

import fahao.client.Fahao;
import fahao.client.IdGenerator;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.TimeGauge;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.concurrent.TimeUnit;

/** Meters for each generator. They are read when they are scraped, and cost an ID nothing. */
final class Meters implements MeterBinder {
    private final Fahao fahao;

    Meters(Fahao fahao) {
        this.fahao = fahao;
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        fahao.watch(generator -> bind(generator, Tags.of("generator", generator.name()), registry));
    }

    private static void bind(IdGenerator generator, Tags tags, MeterRegistry registry) {
        FunctionCounter.builder("fahao.client.ids", generator, it -> it.status().issuedHere())
                .description("IDs issued").tags(tags).tag("source", "local").register(registry);
        FunctionCounter.builder("fahao.client.ids", generator, it -> it.status().issuedByServer())
                .description("IDs issued").tags(tags).tag("source", "server").register(registry);
        FunctionCounter.builder("fahao.client.requests", generator, it -> it.status().requests())
                .description("Requests to a server for IDs").tags(tags).register(registry);
        if (!generator.isLocal()) {
            return;
        }
        FunctionCounter.builder("fahao.client.reservation.failures", generator, it -> it.status().failedReservations())
                .description("Reservations that no node granted").tags(tags).register(registry);
        TimeGauge.builder("fahao.client.reserve", generator, TimeUnit.MILLISECONDS,
                        it -> it.status().timeLeft().toMillis())
                .description("How long it could go on with every node down").tags(tags).register(registry);
        if (generator.layout().isPresent()) {
            Gauge.builder("fahao.client.workers", generator, it -> it.status().workers().size())
                    .description("Worker numbers held").tags(tags).register(registry);
        }
    }
}
