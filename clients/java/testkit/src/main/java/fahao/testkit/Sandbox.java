package fahao.testkit;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A temporary folder with one process at a time in it. Neither outlives the JVM. */
final class Sandbox {
    private static final long PATIENCE_S = 120;

    final Path folder = Files.createTempDirectory("fahao");
    private Process process;

    Sandbox() throws IOException {
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
    }

    /** Starts a program, and waits until it has printed a match. With no pattern, until it ends well. */
    synchronized Matcher start(Pattern ready, String... command) throws IOException {
        Path log = folder.resolve("log");
        ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
        builder.environment().keySet().removeIf(name -> name.startsWith("FAHAO_"));
        process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE_S);
        while (true) {
            boolean hasEnded = !process.isAlive();
            String printed = new String(Files.readAllBytes(log), StandardCharsets.UTF_8);
            Matcher match = (ready == null ? Pattern.compile("(?s).*") : ready).matcher(printed);
            if (match.find() && (ready != null || hasEnded && process.exitValue() == 0)) {
                return match;
            } else if (hasEnded || deadline - System.nanoTime() < 0) {
                throw new IOException(command[0] + " failed: " + printed);
            }
            LockSupport.parkNanos(5_000_000);
        }
    }

    synchronized void kill() {
        if (process != null) {
            process.destroyForcibly();
            while (process.isAlive()) {
                LockSupport.parkNanos(1_000_000);
            }
        }
    }

    synchronized void close() {
        kill();
        if (Files.exists(folder)) {
            try (Stream<Path> files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder()).forEach(file -> file.toFile().delete());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
