package fahao.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** In either jar, {@code Decoded} is a record to Java 17 and its compiler, and the same thing as a class to Java 8. */
class Jars {
    private static final String AS_RECORD = "Record record = decoded;"
            + "for (var part : record.getClass().getRecordComponents()) System.out.print(part.getName() + ' ');";

    private static final String MEMBERS = "System.out.println(decoded);"
            + "System.out.println(decoded.equals(Layout.preset(\"twitter\").decode(1541815603606036480L)));"
            + "java.util.stream.Stream.of(Decoded.class.getMethods(), Decoded.class.getConstructors())"
            + ".flatMap(java.util.Arrays::stream).map(it -> it.toGenericString().replace(\"final \", \"\"))"
            + ".sorted().forEach(System.out::println);";

    @TempDir
    Path folder;

    @Test
    void fromMaven() throws Exception {
        check(System.getProperty("fahao.test.jar"));
    }

    @Test
    void fromTheScript() throws Exception {
        run("../build.sh", folder.resolve("built").toString());
        check(folder.resolve("built/fahao-client.jar").toString());
    }

    private void check(String jar) throws Exception {
        compile(jar, "17", AS_RECORD);
        assertEquals("id time fields number period ", program(jar, "17"));

        compile(jar, "8", MEMBERS);
        String asClass = program(jar, "8");
        assertTrue(asClass.matches("(?s)Decoded\\[id=1541815603606036480, .*\ntrue\n.*getPeriod.*"), asClass);
        assertEquals(asClass, program(jar, "17"));
    }

    private void compile(String jar, String release, String statements) throws Exception {
        Path source = Files.write(folder.resolve("Program.java"), Arrays.asList(
                "import fahao.client.*;",
                "class Program { public static void main(String[] args) {",
                "Decoded decoded = Layout.preset(\"twitter\").decode(1541815603606036480L);", statements, "} }"));
        run(tool("javac"), "-J-XX:TieredStopAtLevel=1", "--release", release, "-cp", jar, source.toString());
    }

    /** What the program prints, with the classes that the jar has for that version of Java. */
    private String program(String jar, String version) throws Exception {
        return run(tool("java"), "-XX:TieredStopAtLevel=1", "-Djdk.util.jar.version=" + version,
                "-cp", jar + File.pathSeparator + folder, "Program");
    }

    private static String tool(String name) {
        return Paths.get(System.getProperty("java.home"), "bin", name).toString();
    }

    private static String run(String... command) throws Exception {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String printed = Checks.read(process.getInputStream());
        assertEquals(0, process.waitFor(), printed);
        return printed;
    }
}
