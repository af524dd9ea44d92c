package fahao.spring;

import fahao.client.Fahao;
import fahao.client.FahaoException;
import fahao.client.GeneratorStatus;
import fahao.client.IdGenerator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiFunction;

/** Whether every open generator could serve a call. One with a reserve can, even with every node down. */
final class Readiness {
    private final List<IdGenerator> generators = new CopyOnWriteArrayList<>();

    Readiness(Fahao fahao) {
        fahao.watch(generators::add);
    }

    <T> T check(BiFunction<String, Map<String, Object>, T> toHealth) {
        Map<String, Object> details = new TreeMap<>();
        String verdict = "UP";
        for (IdGenerator generator : generators) {
            Map<String, Object> own = new LinkedHashMap<>();
            GeneratorStatus status = generator.status();
            if (generator.isLocal()) {
                own.put("secondsLeft", status.timeLeft().getSeconds());
            }
            if (generator.isLocal() && generator.layout().isPresent()) {
                own.put("workers", status.workers());
            }
            status.problem().ifPresent(problem -> own.put("problem", problem.getMessage()));
            try {
                // One failure settles it, and each further one could take a whole timeout.
                if (verdict.equals("UP")) {
                    generator.checkReady();
                }
            } catch (FahaoException e) {
                own.put("problem", e.getMessage());
                verdict = "DOWN";
            }
            details.put(generator.name(), own);
        }
        return toHealth.apply(verdict, details);
    }
}
