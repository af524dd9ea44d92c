package fahao.client;

import static fahao.client.Checks.assertRising;
import static fahao.client.Checks.assertRisingAndUnique;
import static fahao.client.Checks.await;
import static fahao.client.Checks.join;
import static fahao.client.Checks.spawn;
import static fahao.client.Checks.take;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** More clients than worker numbers, and more worker numbers than one. */
class PoolTest {
    private final Node node = Node.shared();

    @Test
    void clientsWithoutAWorkerNumberBorrowUntilOneIsFree() {
        String name = node.create("'layout':'time:41 worker:2 sequence:10 gene:10'");
        IdRequest request = IdRequest.of().field("gene.key", 1029);
        List<Fahao> clients = Stream.generate(() -> node.client().build()).limit(5).collect(toList());
        List<IdGenerator> generators = new ArrayList<>();
        List<long[]> drawn = new ArrayList<>();
        for (Fahao client : clients) {
            IdGenerator ids = client.generator(name);
            generators.add(ids);
            drawn.add(new long[] {ids.nextLong(request), Long.parseLong(ids.nextString(request)),
                ids.nextLongAsync(request).join()});
            drawn.add(ids.nextLongs(100, request));
            ids.checkReady();
        }
        assertTrue(Arrays.stream(assertRisingAndUnique(drawn)).allMatch(id -> id % 1024 == 5));
        // One client's share is half the pool.
        assertEquals(Arrays.asList(0L, 0L, 103L, 103L, 103L),
                generators.stream().map(ids -> ids.status().issuedByServer()).collect(toList()));
        assertEquals(103, generators.get(0).status().issuedHere());
        assertTrue(generators.get(4).status().problem().get().getMessage().contains("worker numbers"));

        clients.subList(0, 4).forEach(Fahao::close);
        IdGenerator last = generators.get(4);
        await(() -> !last.status().workers().isEmpty());
        drawn.add(last.nextLongs(100, request));
        assertRisingAndUnique(drawn);
        assertEquals(103, last.status().issuedByServer());
        clients.get(4).close();
    }

    @Test
    void aBusyClientTakesMoreWorkerNumbersAndGivesThemAllBack() {
        String name = node.create("'layout':'time:41 worker:3 sequence:4','max_workers':4");
        List<long[]> drawn = new ArrayList<>();
        for (int round = 0; round < 2; round++) {
            try (Fahao fahao = node.client().build()) {
                IdGenerator ids = fahao.generator(name);
                await(() -> drawn.add(take(ids, 200)) && ids.status().workers().size() == 4);
                assertRising(take(ids, 2000));
                drawn.addAll(join(spawn(3, () -> take(ids, 3000))));
                assertEquals(0, ids.status().issuedByServer());
            }
        }
        drawn.add(node.next(name, 1000));
        assertEquals(drawn.stream().mapToInt(ids -> ids.length).sum(), assertRisingAndUnique(drawn).length);
    }
}
