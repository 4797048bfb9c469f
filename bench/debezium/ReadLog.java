import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.FileReader;
import java.io.PrintStream;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;

/** Usage: ReadLog PROPERTIES ROWS. Prints each change as JSON, and stops after ROWS, or with 0 at the first heartbeat. */
public class ReadLog {
    public static void main(String[] args) throws Exception {
        var properties = new Properties();
        properties.load(new FileReader(args[0]));
        int rows = Integer.parseInt(args[1]);
        var left = new CountDownLatch(Math.max(rows, 1));
        var out = new PrintStream(new BufferedOutputStream(new FileOutputStream(FileDescriptor.out), 1 << 17));
        var engine = DebeziumEngine.create(Json.class).using(properties)
            .using((succeeded, message, error) -> {
                if (!succeeded) {
                    System.err.println(message + ": " + error);
                    Runtime.getRuntime().halt(1);
                }
            })
            .notifying((events, committer) -> {
                for (var event : events) {
                    committer.markProcessed(event);
                }
                committer.markBatchFinished();
                for (var event : events) {
                    if (rows == 0 || event.destination().endsWith(".orders")) {
                        out.println(event.value());
                        left.countDown();
                    }
                }
            }).build();
        new Thread(engine).start();
        left.await();
        out.flush();
        if (rows == 0) {
            // Only this run has to save its position.
            engine.close();
        }
        Runtime.getRuntime().halt(0);
    }
}
