package fahao.tools;

import fahao.client.Fahao;
import fahao.client.FahaoException;
import fahao.client.IdGenerator;
import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.TimeUnit;

/** Prints a generator's IDs, one a line, and exits with 1 at the first call that fails. */
public final class Issue {
    private static final String USAGE = "usage: fahao.tools.Issue ENDPOINT[,ENDPOINT...] GENERATOR [COUNT | SECONDSs]\n"
            + "With no limit it prints about one ID a millisecond until standard input ends.\n"
            + "The token, if any, comes from FAHAO_TOKEN.";

    private Issue() {
    }

    /** Runs the program. */
    public static void main(String[] args) throws InterruptedException {
        if (args.length < 2 || args.length > 3 || args.length == 3 && !args[2].matches("\\d{1,18}|\\d{1,9}s")) {
            System.err.println(USAGE);
            System.exit(2);
        }
        try (Fahao fahao = Fahao.builder(args[0]).token(System.getenv("FAHAO_TOKEN")).build();
                OutputStream out = new BufferedOutputStream(new FileOutputStream(FileDescriptor.out))) {
            IdGenerator ids = fahao.generator(args[1]);
            if (args.length == 2) {
                printUntilInputEnds(ids, out);
            } else if (args[2].endsWith("s")) {
                long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(Long.parseLong(args[2].replace("s", "")));
                while (end - System.nanoTime() > 0) {
                    print(ids, out);
                }
            } else {
                for (long left = Long.parseLong(args[2]); left > 0; left--) {
                    print(ids, out);
                }
            }
        } catch (FahaoException e) {
            fail(e.kind().code() + ": " + e.getMessage());
        } catch (IOException e) {
            fail("cannot print: " + e.getMessage());
        }
    }

    private static void printUntilInputEnds(IdGenerator ids, OutputStream out)
            throws IOException, InterruptedException {
        Thread input = new Thread(() -> {
            try {
                while (System.in.read() >= 0) {
                    continue;
                }
            } catch (IOException e) {
                fail("cannot read standard input: " + e.getMessage());
            }
        });
        input.setDaemon(true);
        input.start();
        do {
            print(ids, out);
            out.flush();
            input.join(1);
        } while (input.isAlive());
    }

    private static void print(IdGenerator ids, OutputStream out) throws IOException {
        out.write((ids.nextString() + "\n").getBytes(StandardCharsets.UTF_8));
    }

    private static void fail(String cause) {
        System.err.println(cause);
        System.exit(1);
    }
}
