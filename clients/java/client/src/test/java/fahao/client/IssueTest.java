package fahao.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.tools.Issue;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class IssueTest {
    /** The exit status, then what was printed. Standard input is empty. */
    private static String run(String... args) throws Exception {
        List<String> command = new ArrayList<>(Arrays.asList(
                Paths.get(System.getProperty("java.home"), "bin", "java").toString(), "-XX:TieredStopAtLevel=1", "-cp",
                Paths.get(Issue.class.getProtectionDomain().getCodeSource().getLocation().toURI()).toString(),
                Issue.class.getName(), Node.shared().address()));
        command.addAll(Arrays.asList(args));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        process.getOutputStream().close();
        String printed = Checks.read(process.getInputStream());
        return process.waitFor() + " " + printed;
    }

    @Test
    void printsIdsAndSaysWhyItFailed() throws Exception {
        String name = Node.shared().create("'kind':'sequence','max':3");
        assertEquals("0 1\n2\n", run(name, "2"));
        assertTrue(run(name, "1000s").matches("(?s)1 .*\n?3\n.*exhausted: .*"));
        assertTrue(run("default").matches("0 (\\d+\n)+"));
        assertTrue(run(name, "soon").startsWith("2 usage"));
    }
}
